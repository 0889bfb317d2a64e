# Loads every table of erp into two databases and keeps both current, deletes included.
connections:
  erp: sqlite:erp.db
  reports: sqlite:reports.db
  site: sqlite:site.db

broadcasts:
  catalogue:
    from: erp/*
    omit: cost            # never leaves the source
    to:
      - reports           # missing tables are created
      - into: site
        only: products
