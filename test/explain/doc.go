// Package explain tests, on a cluster of real daemons, the ways in which a job explains itself.
package explain
