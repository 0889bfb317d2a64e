CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT NOT NULL, price NUMERIC(8,2), cost NUMERIC(8,2));
CREATE TABLE stock (sku TEXT REFERENCES products, depot TEXT, quantity INTEGER, PRIMARY KEY (sku, depot));

INSERT INTO products VALUES ('A-1', 'Anchor', 89.95, 41.20), ('B-2', 'Buoy', 24.50, 9.75);
INSERT INTO stock VALUES ('A-1', 'north', 12), ('A-1', 'south', 3), ('B-2', 'north', 40);
