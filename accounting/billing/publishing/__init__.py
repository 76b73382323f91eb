"""The price list as a centre publishes it: sentences and tables for one day, with the changes to come."""
