// Package cluster holds the benchmarks of real daemons on loopback. They need Linux and GNU parallel,
// and each checks its job's output:
//
//	go test ./bench/cluster -bench . -benchtime 1x -timeout 0
//
// Flags after -args set their sizes; -args -help lists them.
package cluster
