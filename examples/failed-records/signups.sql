CREATE TABLE contacts (id INTEGER PRIMARY KEY, email TEXT, company TEXT);

INSERT INTO contacts VALUES (1, 'sales@example.com', 'Example'), (2, 'info@example.org', NULL), (3, 'no address', 'Example');
