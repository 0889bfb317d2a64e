# The CRM is stricter than the source. What it refuses is mended or parked, and the rest flows on.
# `tidemark failed list` shows what is parked; correcting a row at the source settles it.
connections:
  signups: sqlite:signups.db
  crm: sqlite:crm.db

broadcasts:
  contacts:
    from: signups/contacts
    to:
      into: crm
      on_failure:                       # tried in order
        - when: error.kind == "not_null" && error.column == "company"
          set:                          # and send it again
            company: {value: Unknown}
        - into: crm/rejects             # copy whatever else is refused; it is parked too
