package storage

import (
	"context"
	"time"

	"sluice/internal/plan"
)

// NewS3 gives a store that reads the environment afresh.
func NewS3() Flat { return newS3Store() }

// NewSmallS3 is NewS3 with parts of partBytes that grow after every 3, copies in parts of
// copyBytes, and renewalWait for new credentials.
func NewSmallS3(partBytes int, copyBytes int64, renewalWait time.Duration) Flat {
	return &s3Store{limits: s3Limits{partBytes: partBytes, partsPerSize: 3, copyBytes: copyBytes, renewalWait: renewalWait}}
}

// NewHDFS gives a store that reads the environment afresh.
func NewHDFS() Store { return &hdfsStore{} }

// CopyInParts copies an object as one too large for a single request is.
func CopyInParts(ctx context.Context, file plan.File, to string, partBytes int64) error {
	s := newS3Store()
	s.limits.copyBytes = partBytes
	return s.copy(ctx, file, to)
}

// Touch renews a lease once.
func Touch(ctx context.Context, s Store, file Info) (leased bool, err error) {
	renewer, leased := s.(toucher)
	if leased {
		err = renewer.touch(ctx, file, time.Now())
	}
	return leased, err
}

// GlobOn is Glob on a store of the caller's choice.
func GlobOn(ctx context.Context, s Store, base, pattern string, found func(Info) error) error {
	g := globber{store: s, found: found}
	return g.glob(ctx, base, pattern)
}

// FlushHDFS makes what an HDFS writer has taken visible, and leaves the file open.
func FlushHDFS(w Writer) error { return w.(*hdfsWriter).sync() }
