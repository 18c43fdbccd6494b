"""The vocabulary that every Longcast package shares: tables, the calendar, errors and seeds."""
