CREATE TABLE contacts (id INTEGER PRIMARY KEY, email TEXT CHECK (email LIKE '%@%'), company TEXT NOT NULL);
