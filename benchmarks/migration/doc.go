// Package migration holds only tests. They run the rows of docs/migrating.md on ants, pond and errgroup and
// on this library, those of docs/java.md against a record of Java's behaviour, and robfig/cron's schedules
// as calendars.
package migration
