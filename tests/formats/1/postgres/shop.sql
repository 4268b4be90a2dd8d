BEGIN TRANSACTION;
CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(80), email VARCHAR(80), balance INTEGER);
INSERT INTO "customers" VALUES(2,'Second','second@secret.example',200);
INSERT INTO "customers" VALUES(3,'Third','third@secret.example',300);
CREATE TABLE foureyes_receipts (request_key VARCHAR(64) NOT NULL PRIMARY KEY, applied_at CHAR(20) NOT NULL, summary TEXT, digest CHAR(64), images TEXT, undone_by VARCHAR(64));
INSERT INTO "foureyes_receipts" VALUES('483e0ac93c124d6ca4fd20b117f6e916','2026-12-25T13:13:53Z','Deleted 1 row from customers; by cascade, deleted 2 rows from orders.','f9bb8004938f6f3330a3da40a359b9eb350503c98acffd144f2b890c2c493df0','eAF9j9EKwjAMRX+l5HlIVymjPvnkT5QhWZdBoVtl7VAY+3fbyUBx+hRyk5x7M0NAF+HEQElpREWo8GhUW0lSousUl4IENUYqKBiESLeQlrXWvGAasmamEH1PY4C6YDPYNsNsmUcD9pS7eLFjiFmhHq1bpS5L50BmpHigB/Y3R3mjQYeDWc9syTksBRsm55JbwnfoAqWqy83dj+2XNX+Pdf0I5OMrkB/oB1n8I69fbQ/vk+Pd75HrenkC3/1qMA==',NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, note VARCHAR(4000),
       FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE);
INSERT INTO "orders" VALUES(12,2,'three');
CREATE TABLE weather (
	city_id BIGINT NOT NULL, 
	city_name VARCHAR(200) NOT NULL, 
	main_weather VARCHAR(200), 
	description VARCHAR(200), 
	temperature DOUBLE, 
	feels_like DOUBLE, 
	temp_min DOUBLE, 
	temp_max DOUBLE, 
	PRIMARY KEY (city_id)
);
COMMIT;
