BEGIN TRANSACTION;
CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(80), email VARCHAR(80), balance INTEGER);
INSERT INTO "customers" VALUES(2,'Second','second@secret.example',200);
INSERT INTO "customers" VALUES(3,'Third','third@secret.example',300);
CREATE TABLE foureyes_receipts (request_key VARCHAR(64) NOT NULL PRIMARY KEY, applied_at CHAR(20) NOT NULL, summary TEXT, digest CHAR(64), images TEXT, undone_by VARCHAR(64));
INSERT INTO "foureyes_receipts" VALUES('4f4a355b8c084082abcac333b5c93cba','2026-12-25T13:13:50Z','Deleted 1 row from customers; by cascade, deleted 2 rows from orders.','1799481197f07a591612d587bb4f489c344f2fee45dbd70ac659fdf614da373e','eAF9j9EKgzAMRX+l5FlGq3N2e9rTfqLIyGyEQrViKxuI/z7rEDbm9hRyk5x7M4JHG+DE4FDJNC9SFEKTLmR6lHLPNeVZjVlRyBoSBj5Q5+dlpRRPmIKoVYMPrqHeQ5mwEYyOMCPiqMWGYhcupvchKtSgsYtUR+nsqeop7OiBTWcpbtzQYlstZ0ZwDlPC2sHa2W3G12g9zVWJ1d31+suav8e6fgRy4RXItfSDnP4jL1+tD2+Tw91tkctyegIdk2md',NULL);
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
