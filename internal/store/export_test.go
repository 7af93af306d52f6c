package store

import (
	"context"
	"time"

	"sluice/internal/plan"
)

// NewS3 gives a store that reads the environment afresh.
func NewS3() Flat { return &s3Store{} }

// NewHDFS gives a store that reads the environment afresh.
func NewHDFS() Store { return &hdfsStore{} }

// CopyInParts copies an object as one too large for a single request is.
func CopyInParts(ctx context.Context, file plan.File, to string, partBytes int64) error {
	return theS3.copyInParts(ctx, file, to, partBytes)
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
