// Package watch tests sluice run --watch and if_exists = "update" with real processes, on one machine and on a
// cluster, and how commands outlast a coordinator that restarts.
package watch
