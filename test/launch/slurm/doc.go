// Package slurm holds the tests that run jobs under a real Slurm, whose nodes are network and mount namespaces. They
// need root, and Debian's slurmctld, slurmd, slurm-client and munge. Run them with make launch-test.
package slurm
