CREATE TABLE orders (id INTEGER PRIMARY KEY, "Order Date" DATE, status TEXT, net NUMERIC(10,2));

INSERT INTO orders VALUES (1, '2026-03-01', 'paid', 19.99), (2, '2026-03-02', 'open', 5.00), (3, '2026-03-02', 'paid', 0.50);
