// Package https runs whole jobs that read from web servers on loopback, locally and on a cluster.
package https
