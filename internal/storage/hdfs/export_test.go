package hdfs

import "sluice/internal/storage"

// Flush makes what a writer has written visible, and leaves the file open.
func Flush(w storage.Writer) error { return w.(*writer).sync() }
