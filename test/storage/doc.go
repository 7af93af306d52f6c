// Package storage runs whole jobs on every store, through the built binary. The tests of S3 and HDFS
// need the build tag "storage" and the servers of test/with-storage.
package storage
