// Package explain tests, on a cluster of real daemons, the commands that debug a job: logs, replay and failure reports.
package explain
