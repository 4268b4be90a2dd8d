BEGIN TRANSACTION;
CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(80), email VARCHAR(80), balance INTEGER);
INSERT INTO "customers" VALUES(2,'Second','second@secret.example',200);
INSERT INTO "customers" VALUES(3,'Third','third@secret.example',300);
CREATE TABLE events (id INTEGER PRIMARY KEY, hits INTEGER NOT NULL);
INSERT INTO "events" VALUES(1,1);
INSERT INTO "events" VALUES(2,1);
INSERT INTO "events" VALUES(3,0);
INSERT INTO "events" VALUES(4,0);
INSERT INTO "events" VALUES(5,0);
CREATE TABLE foureyes_receipts (request_key VARCHAR(64) NOT NULL PRIMARY KEY, applied_at CHAR(20) NOT NULL, summary TEXT, digest CHAR(64), images TEXT, undone_by VARCHAR(64));
INSERT INTO "foureyes_receipts" VALUES('029a4ae5539842afb49bbebe029ad8d0-d6215852c94840eb','2026-12-31T14:12:18Z','Deleted 1 row from customers; by cascade, deleted 2 rows from orders.','b4de3208924baea6c16d2f0e5266d4df44a1b8a682634e27a33c68b4fa6bc8f2','v2:lOP6e8FUEpfGaccBPBbCqRB5krJ4WwxE9jYsCn2A+oTwZnfqID1raPALXwb4l2iGVRTfkEVRLjGrO+tBnxDT8O0QQS8MzU+B0kwtv2/7K2twIlXhCSKUjrNdriuACCAUw3tHmq07U+H7RgcEk+cHEjNQgM6gQz14C6ujDnr3f4Fs1sDqDs9dnrX15v+GS9kxESCsE3aJC2T+hX38iyZQsHdEiENhnY8eDscKqoi63GYmWkfSAAyiz0CCBPQ/RwuFHWOH+Gohu2EWQMIJv2eQBNyOL4iYHnvkHRExe/+8uFDTR4QIyXH+sve2zhTZM9b0Y1RIUkxd/jGuBf0=.v2:BZkcZoac7HhybB7rQ6RPDOmIl1DAoYbcsp0mCoGNwb07asnIFojASQi4ihY86A7hL2zIaG7wzIY7/2gbjGE3IsjkZ3obwEQDQXdeiHtt7E9aXaGwMKCaqDpZ/ahRdnxdbVO6CN8s4K67ftrRLiM3ShctuVVjG2KsOXhbN4lCVLdzldUhbYUDa1OvzVDqqLF6C/BZWaE996rS6fp02Z4xuZnAoiy/5baercMMTvWNX701MPQ3pKHgxub6bQCQxtD8sc89mwTpILbP6fGZU88KnVRdxiKa9P49N8IEm3B35/0vD/awYIA4AWlrXHAjZXrIdGVp/o0j5FfkqeVrsuXErggY7NqrdZvAxIORc8obuB5EbNdQm/Tz6xW23/YHRqK0mmzY2SHFAj4hdigUGT/wcbjMwnve9gU2UqVACcLC+ZMXBCjFvUw+GhwlZk7wA4QglcalTOZqEiYPGWTUkNW5hsLLnmQzMDzunrl16RGMLr6bi+M11M0l69KOzJjg3q4QXKAqWfOXdN/07cGe44LIRXM2qA==',NULL);
INSERT INTO "foureyes_receipts" VALUES('batche8b6638cde1518bb5a2b7314000000001','2026-12-31T14:12:20Z','{"number":1,"after":"v2:X24zRlFmm5NYg03+oed/N3Ui+rPXxK9MpBZVfuBQqNWXjzz5W92fVdNC","counts":[2]}',NULL,NULL,NULL);
INSERT INTO "foureyes_receipts" VALUES('41ba0dc95f2c4e3d8009a2bcc9b7fa47-055df202c595f38a','2026-12-31T14:12:22Z','Updated 1 row in stock.','d9371680a20403a80c68c9233c1af261f1b0805e94724118736639884fc7fa1c','v2:FKL/44+Z4lYFWrLGJNE9Kv3JnftsWE7nIukP7ucVqw9VNyWUXynf+1HIQT3iZ1eCqmXmsw4ljjAqnmRzVYJ9alzH1yIG2Sf4lsz9eXDsE7dqsfFw1DiX8LVkGQVh5kJKA2vI0zKQad1sh5pSLo7nBSHqyYr5mnGCTxc/jqQNu878Z6mET6MU3Gxt9HpMK64nanxuu3hLI10OnDumDR1H5x01PxQ7oaciwUs+ATfXPA==.v2:QLdZXCtNvYNGg9uORsFQ5yjis5QcWbs8QRYRPo6LXRsIXsMH5w15Ex/APWiLRc2kk3MwRxiXbbLn0VCGGoDzn8bvU0XtGYgoON0zGp4b5l09zCO6w8gzPyql+9DkqMhYHk1Wbs9ubKA+eRXg2QMWJg+qKC6762oCPHb2ogEzdh8iW86Q6Zk6lRNBMMoG0sYcE3mmibtot9ILzrVhfesUHf/9ObW2jYcV+fahBo74srWhHdVH7yrzKOz1Nm5dZjQbwHuD2SrxCHNz7k2eHycT7PQXEsYZuYcR4nz9cF/YKvAp1R4EXUqHKypaO2vz3cM4jW+uubB54ZePdN/k4KWqEpuAT36MphwLwXJpqwgR2iQpDpTMqg==',NULL);
CREATE TABLE foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0(
  foureyes_batch,
  foureyes_left,
  id INT,
  hits INT
);
INSERT INTO "foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0" VALUES(1,0,1,0);
INSERT INTO "foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0" VALUES(1,0,2,0);
CREATE TABLE foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0_after(
  foureyes_batch,
  foureyes_left,
  id INT,
  hits INT
);
INSERT INTO "foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0_after" VALUES(1,0,1,1);
INSERT INTO "foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0_after" VALUES(1,0,2,1);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, note VARCHAR(4000),
       FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE);
INSERT INTO "orders" VALUES(12,2,'three');
CREATE TABLE stock (id INTEGER PRIMARY KEY, items INTEGER NOT NULL);
INSERT INTO "stock" VALUES(1,0);
INSERT INTO "stock" VALUES(2,0);
INSERT INTO "stock" VALUES(3,3);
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
CREATE INDEX foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0_key ON foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0 ("foureyes_batch", "id");
CREATE INDEX foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0_after_key ON foureyes_undo_e8b6638cde1518bb5a2b7314_d74b93_0_after ("foureyes_batch", "id");
COMMIT;
