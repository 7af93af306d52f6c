// Package schedules tests schedules, backfills and notifications with real daemons. It has no code
// but its tests.
package schedules
