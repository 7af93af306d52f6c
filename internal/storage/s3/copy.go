package s3

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"sluice/internal/storage"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"sluice/internal/plan"
)

func copySource(location string) *string {
	from := objectAt(location)
	return new(strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(*from.bucket + "/" + *from.key)))
}

func (s *Store) copy(ctx context.Context, file plan.File, to string) error {
	finish, cleanUp, err := s.prepareCopy(ctx, file, to)
	if err != nil {
		return err
	}
	defer cleanUp()
	return finish(ctx)
}

// prepareCopy does the part of a copy that readers cannot see, and returns a function that finishes it in one
// request. A large file is copied by multipart upload, whose record stays beside the file until cleanUp.
func (s *Store) prepareCopy(ctx context.Context, file plan.File, to string) (finish func(context.Context) error, cleanUp func(), err error) {
	copyWhole := func(ctx context.Context) error { return s.copyObject(ctx, file.Location, to) }
	if file.Size <= s.limits.copyBytes {
		return copyWhole, func() {}, nil
	}
	stamp := newStamp()
	record := recordOf(file.Location + "." + stamp)
	u, err := s.begin(ctx, to, stamp, record)
	if err != nil {
		return nil, nil, err
	}
	parts, err := s.copyParts(ctx, file, u)
	if err == nil {
		return func(ctx context.Context) error { return s.complete(ctx, u, parts, nil) }, func() { s.abandon(ctx, u, record) }, nil
	}
	s.abandon(ctx, u, record)
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, errBadRequest) {
		return nil, nil, err
	}
	// Google Cloud Storage copies only whole objects. A trial copy shows whether this one is too large for
	// that.
	trial := storage.Join(storage.Parent(file.Location), ".trial-"+stamp)
	if err := s.copyObject(ctx, file.Location, trial); err != nil {
		return nil, nil, err
	}
	return copyWhole, func() {}, s.delete(ctx, trial, nil)
}

func (s *Store) copyObject(ctx context.Context, from, to string) error {
	encryption, kmsKey, err := encryptionOf(ctx, to) // A copy does not inherit its source's encryption.
	if err != nil {
		return err
	}
	o := objectAt(to)
	_, err = call(ctx, s, "write", to, (*s3.Client).CopyObject, just(&s3.CopyObjectInput{
		Bucket: o.bucket, Key: o.key, CopySource: copySource(from), ServerSideEncryption: encryption, SSEKMSKeyId: kmsKey,
	}))
	return err
}

func (s *Store) copyParts(ctx context.Context, file plan.File, u *upload) ([]types.CompletedPart, error) {
	o, partBytes := objectAt(u.Location), s.limits.copyBytes
	parts := make([]types.CompletedPart, (file.Size+partBytes-1)/partBytes)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrent)
	for i := range parts {
		start, number := int64(i)*partBytes, int32(i+1)
		copyPart := func(version *string) error {
			out, err := call(ctx, s, "write", u.Location, (*s3.Client).UploadPartCopy, just(&s3.UploadPartCopyInput{
				Bucket: o.bucket, Key: o.key, UploadId: &u.ID, PartNumber: &number, CopySource: copySource(file.Location), CopySourceIfMatch: version,
				CopySourceRange: new(fmt.Sprintf("bytes=%d-%d", start, min(start+partBytes, file.Size)-1)),
			}))
			if err != nil {
				return err
			}
			if out.CopyPartResult == nil || out.CopyPartResult.ETag == nil { // The server ignored the copy header, and stored an empty part.
				return errors.ErrUnsupported
			}
			parts[i] = types.CompletedPart{ETag: out.CopyPartResult.ETag, PartNumber: &number, ChecksumCRC32: out.CopyPartResult.ChecksumCRC32}
			return nil
		}
		group.Go(func() error { return ifSupported(quoted(file.Pin), copyPart) })
	}
	return parts, group.Wait()
}
