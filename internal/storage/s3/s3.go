// Package s3 is the store for s3://BUCKET/key, on Amazon S3 and on servers with the same protocol.
//
// It is configured by the AWS SDK's usual variables and files, which it reads at first use. A file's version (its Pin)
// is its ETag. Output is published by completing multipart uploads that tasks left pending; see upload.go.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/remote"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"sluice/internal/plan"
)

// maxKeyBytes is S3's limit.
const maxKeyBytes = 1024

func folderInfo(location string) storage.Info {
	return storage.Info{File: plan.File{Location: location}, Mode: fs.ModeDir | 0o777, ModTime: time.Unix(0, 0)}
}

// pinOf strips an ETag's quotes, which some servers omit in listings. An ETag identifies one write of an
// object and is not a content hash: with SSE-KMS or in a directory bucket, the same bytes get a new ETag each
// time.
func pinOf(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func quoted(pin string) string { return `"` + pin + `"` }

// prefixOf returns the prefix of the keys below a folder.
func prefixOf(folder string) string {
	if key := *objectAt(folder).key; key != "" {
		return key + "/"
	}
	return ""
}

func (s *Store) head(ctx context.Context, location string) (*s3.HeadObjectOutput, error) {
	o := objectAt(location)
	in := just(&s3.HeadObjectInput{Bucket: o.bucket, Key: o.key})
	out, err := call(ctx, s, "stat", location, (*s3.Client).HeadObject, in)
	// A HEAD response has no body, so expired credentials show only as status 400, and revoked ones as 403. Repeat the
	// request as a GET, whose error code triggers a reload of the credentials.
	if errors.Is(err, errBadRequest) || errors.Is(err, fs.ErrPermission) {
		first, getErr := call(ctx, s, "stat", location, (*s3.Client).GetObject, just(&s3.GetObjectInput{Bucket: o.bucket, Key: o.key, Range: new("bytes=0-0")}))
		if getErr == nil {
			_ = first.Body.Close()
		} else if _, answered := errors.AsType[*fs.PathError](getErr); !answered {
			return nil, getErr
		}
		out, err = call(ctx, s, "stat", location, (*s3.Client).HeadObject, in)
	}
	if err == nil && out.ContentLength == nil {
		return call(ctx, s, "stat", location, (*s3.Client).HeadObject, in, asStored)
	}
	return out, err
}

// Stat reports a folder if any key lies below the location, even if an empty object has the same name.
func (s *Store) Stat(ctx context.Context, location string) (storage.Info, error) {
	key := *objectAt(location).key
	if len(key) > maxKeyBytes {
		return storage.Info{}, &fs.PathError{Op: "stat", Path: location, Err: syscall.ENAMETOOLONG}
	}
	var file storage.Info
	var headErr error
	if key != "" {
		var head *s3.HeadObjectOutput
		head, headErr = s.head(ctx, location)
		if headErr == nil {
			file = storage.Info{File: plan.File{Location: location, Size: aws.ToInt64(head.ContentLength), Pin: pinOf(head.ETag)}, Mode: 0o666, ModTime: aws.ToTime(head.LastModified)}
			if file.Size > 0 {
				return file, nil
			}
			if aws.ToString(head.ContentType) == "httpd/unix-directory" { // This is how a server with real folders reports one.
				headErr = &fs.PathError{Op: "stat", Path: location, Err: fs.ErrNotExist}
			}
		} else if _, answered := errors.AsType[*fs.PathError](headErr); !answered {
			return storage.Info{}, headErr
		}
	}
	// A HEAD response has no body, so only this listing can report a missing bucket.
	for page, err := range s.pages(ctx, location, prefixOf(location), nil, 1) {
		switch {
		case errors.Is(err, fs.ErrPermission) && key != "" && headErr == nil:
			return file, nil
		case err != nil:
			return storage.Info{}, err
		case key == "" || len(page.Contents) > 0:
			return folderInfo(location), nil
		}
	}
	return file, headErr
}

// Resolve normalizes Hadoop's schemes, s3a and s3n, to s3.
func (*Store) Resolve(_ context.Context, location string) (string, error) {
	_, rest, _ := strings.Cut(location, "://")
	return "s3://" + rest, nil
}

func (s *Store) Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	r := &remote.Reader{Location: file.Location, Offset: start, End: min(end, file.Size)}
	r.Open = func(offset int64) (io.ReadCloser, error) {
		body, err := s.get(ctx, file, offset, r.End)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = storage.Changed(file.Location, "removed")
		case errors.Is(err, errPrecondition):
			err = storage.Changed(file.Location, "replaced")
		}
		return body, err
	}
	return r.Start(ctx)
}

// get sends If-Match and also checks the response's ETag, because some servers ignore the condition.
func (s *Store) get(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	if start >= end { // A Range header cannot express an empty range.
		head, err := s.head(ctx, file.Location)
		if err == nil && (aws.ToInt64(head.ContentLength) != file.Size || file.Pin != "" && pinOf(head.ETag) != file.Pin) {
			err = errPrecondition
		}
		return io.NopCloser(strings.NewReader("")), err
	}
	o := objectAt(file.Location)
	in := &s3.GetObjectInput{Bucket: o.bucket, Key: o.key, Range: new(fmt.Sprintf("bytes=%d-%d", start, end-1))}
	if file.Pin != "" {
		in.IfMatch = new(quoted(file.Pin))
	}
	out, err := call(ctx, s, "read", file.Location, (*s3.Client).GetObject, just(in))
	if err == nil && out.ContentLength == nil && out.ContentRange == nil {
		_ = out.Body.Close()
		out, err = call(ctx, s, "read", file.Location, (*s3.Client).GetObject, just(in), asStored)
	}
	if err != nil {
		return nil, err
	}
	got := aws.ToString(out.ContentRange)
	switch whole := start == 0 && end == file.Size; {
	case file.Pin != "" && pinOf(out.ETag) != file.Pin:
		err = errPrecondition
	case got == "" && !whole:
		err = fmt.Errorf("read %s: the server does not serve ranges", file.Location)
	case got == "" && aws.ToInt64(out.ContentLength) == file.Size, got == fmt.Sprintf("bytes %d-%d/%d", start, end-1, file.Size):
		return out.Body, nil
	default:
		err = errPrecondition
	}
	_ = out.Body.Close()
	return nil, err
}
