// Package hdfs is the HDFS store.
package hdfs

import "sluice/internal/storage"

// UseConfig forwards, until the code has moved.
var UseConfig = storage.UseHadoopConfig
