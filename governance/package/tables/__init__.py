"""Every table that leaves the site."""

from governance.package.tables import design, play

# The tables of the data package.
PACKAGE = [design.CONDITIONS, play.SESSIONS, play.SEATS, play.ROUNDS, play.TURNS]

# The API has these too.
TABLES = {table.name: table for table in [*PACKAGE, design.DESIGNS]}
