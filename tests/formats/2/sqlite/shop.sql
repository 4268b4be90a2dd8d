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
INSERT INTO "foureyes_receipts" VALUES('77cf0bbec5944374a0af3be7c2cb7035-d6215852c94840eb','2026-12-31T14:12:11Z','Deleted 1 row from customers; by cascade, deleted 2 rows from orders.','b683eaab3b4caeef3343d06d5b3ba2b944b76bdb9f79f8a58f6e0a4b0944d591','v2:7ejyMX6/5uj/yH0/65CmLxWdiqmAnGFEK2S/ANyRFSInlNdGJuNsOjhpvj8hliz4KKDs9oC6Sc2OPtJpcj6NNOvgUGKdKUtdg2uYMuBBCZ3wyVFDLnf0/uysrZsfaD1ygFOC60R5jvaoohLXSrGAdQ2xwDc991B1MkoCGQ70lf8ljezQgg/4J35WosDhs51tfdysrC70+UXyRLJFIxdy/vlH9FK/nJRV+5xLV/dQkE6L2gYNcnowugFKs2ANeFc/zkiOvW665osOApBHtZbybM9oaKgMsOdv7HMo/EwVVyDngkMoYrucwI9GrX1RBOlrbxnxRffTfJBH+TM4.v2:m5zShlDdVFJEeXEpkVobjOT0BKywz7/XzG3JCTFEYSU5Qyrdvwc+sBJQ5HlRM5uWmdy5uC1JTx+Cutw+qPMP1Ge0f7QgdsXKJP/JEp9HojWcuirW8MDXt5I6h0GC9VzyKkcKVq/uqDhuJ1csO+fCsWGv+sYWKo1H7qkeFZEHiW55+8Jk7tXG+ZHZso+fv9o7WnasU2T432wG0Zhi4bHELQEeosj01Tu7CuweScAbe+GrHef/cOZbQkw0lTGzpMKwh3sT97GbSNHDuJ8w1V4prTtrQJVuIhHnenxeyhjlQEmmTgo/Tp0VxY9/+NcnGcJrmILwKz/7O/E6Cmv0MYXaZWT0sEmkk+PsDlnD02dG37hZ9PQbmAlQMQb+2l49J5Xd7xbmk6kud6Q4jXW7Y9vwAGMgTAG8cnMGyXR3j7qvKpH5wMnXkkDFInB+FBPXMkpMcjat1NcGXoTxB8YKC9ui+v8CIYTJ6NrwKLFPVUEkgjc7Axwdm0sNnzNwPuwbBtH7W8QRo+tCnKsy6bF4TIotr2gRfQ==',NULL);
INSERT INTO "foureyes_receipts" VALUES('batche23697da1469dd5854fcf539000000001','2026-12-31T14:12:13Z','{"number":1,"after":"v2:lXu8jW3neb1S+bwH3hsrtU0J7nVxoJQJiEoTskleJDYEDOmGLtecTEEX","counts":[2]}',NULL,NULL,NULL);
INSERT INTO "foureyes_receipts" VALUES('16f7bbf2a615438eb320fcd5e080a69a-055df202c595f38a','2026-12-31T14:12:15Z','Updated 1 row in stock.','5fb055631b9a7a68e98d36f10b06f024d0bfbe4ff3b083f97e4036f3a410bb41','v2:qnlpQIDfHimDZAvWjKfeWojC9+qOIrSp2GPFWLTIL5CcfUdlpWjmryUhC9oACTVxlXWKfrIPZlaGjrn1iTN6b+h1diuCSY+S2Kiy8T0Lnkjg1zOGmRz0uPd9srl9cVS0D0kq9uO2eTHwSfa10Ra47MTwNrFqWAMaBH4DntPgNBbc9OhArGsEYuQ2wh7SCllmnxGgHPrZ4o7L0Xqy19QSazfo4fTPBa7hDm3Pziku.v2:kzsG3pbb850TdbxqPc+bhbVn79DEnZlcWNPCp9H5WOlgDCk149XRIM6B4gJHiKtj71re4mb+HIYbae06bbBWP4c943e2t2kQG5x1u0B1LofIgtZWAG0A0pIkYTEHTph3zUxS7PJjglCydEIN2L2iFTqsCUZQ0Zm2Ljccieb1sjt/Dlev4ik59WUBk3OuUaRcWo9Dp6qM2zVirRPIJGr8Wq43CsHLNzNp2CzUoo0v7O8FxH6+DPMuj8679AnnrwWJeTSTU3ZgFdHLiEqXWq1HeF4fGpQpjdAT4TSek/mzD6EPK95hc7btvrts7BvJIZJfHCOt4KVIR3CQHEQR0Bwc95+WjJhaVzbtAqhHiILANxmkTQojmw==',NULL);
CREATE TABLE foureyes_undo_e23697da1469dd5854fcf539_d74b93_0(
  foureyes_batch,
  foureyes_left,
  id INT,
  hits INT
);
INSERT INTO "foureyes_undo_e23697da1469dd5854fcf539_d74b93_0" VALUES(1,0,1,0);
INSERT INTO "foureyes_undo_e23697da1469dd5854fcf539_d74b93_0" VALUES(1,0,2,0);
CREATE TABLE foureyes_undo_e23697da1469dd5854fcf539_d74b93_0_after(
  foureyes_batch,
  foureyes_left,
  id INT,
  hits INT
);
INSERT INTO "foureyes_undo_e23697da1469dd5854fcf539_d74b93_0_after" VALUES(1,0,1,1);
INSERT INTO "foureyes_undo_e23697da1469dd5854fcf539_d74b93_0_after" VALUES(1,0,2,1);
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
CREATE INDEX foureyes_undo_e23697da1469dd5854fcf539_d74b93_0_key ON foureyes_undo_e23697da1469dd5854fcf539_d74b93_0 ("foureyes_batch", "id");
CREATE INDEX foureyes_undo_e23697da1469dd5854fcf539_d74b93_0_after_key ON foureyes_undo_e23697da1469dd5854fcf539_d74b93_0_after ("foureyes_batch", "id");
COMMIT;
