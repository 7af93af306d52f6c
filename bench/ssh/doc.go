// Package ssh holds the benchmarks of sluice run --ssh, on hosts in namespaces with real sshd. They need root:
//
//	make bench-ssh
//
// BENCH='-hosts 8 -mb 500' sets their sizes.
package ssh
