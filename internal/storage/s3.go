package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"sluice/internal/plan"
)

// maxKeyBytes is S3's limit.
const maxKeyBytes = 1024

func folderInfo(location string) Info {
	return Info{File: plan.File{Location: location}, Mode: fs.ModeDir | 0o777, ModTime: time.Unix(0, 0)}
}

// pinOf gives an ETag without the quotes, which some servers leave out of a listing. An ETag names
// one write of an object, and is no hash of its bytes: with SSE-KMS or in a directory bucket, the
// same bytes get a new one each time.
func pinOf(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func quoted(pin string) string { return `"` + pin + `"` }

// prefixOf gives what the keys below a folder start with.
func prefixOf(folder string) string {
	if key := *objectAt(folder).key; key != "" {
		return key + "/"
	}
	return ""
}

func (s *s3Store) head(ctx context.Context, location string) (*s3.HeadObjectOutput, error) {
	o := objectAt(location)
	in := just(&s3.HeadObjectInput{Bucket: o.bucket, Key: o.key})
	out, err := callS3(ctx, s, "stat", location, (*s3.Client).HeadObject, in)
	// The answer to HEAD has no body, so expired credentials show only as status 400, and withdrawn
	// ones as 403. A GET is told the reason, and so renews them.
	if errors.Is(err, errBadRequest) || errors.Is(err, fs.ErrPermission) {
		first, getErr := callS3(ctx, s, "stat", location, (*s3.Client).GetObject, just(&s3.GetObjectInput{Bucket: o.bucket, Key: o.key, Range: new("bytes=0-0")}))
		if getErr == nil {
			_ = first.Body.Close()
		} else if _, answered := errors.AsType[*fs.PathError](getErr); !answered {
			return nil, getErr
		}
		out, err = callS3(ctx, s, "stat", location, (*s3.Client).HeadObject, in)
	}
	if err == nil && out.ContentLength == nil {
		return callS3(ctx, s, "stat", location, (*s3.Client).HeadObject, in, asStored)
	}
	return out, err
}

// Stat takes a prefix that any key has for a folder, even if an empty object has its name.
func (s *s3Store) Stat(ctx context.Context, location string) (Info, error) {
	key := *objectAt(location).key
	if len(key) > maxKeyBytes {
		return Info{}, &fs.PathError{Op: "stat", Path: location, Err: syscall.ENAMETOOLONG}
	}
	var file Info
	var headErr error
	if key != "" {
		var head *s3.HeadObjectOutput
		if head, headErr = s.head(ctx, location); headErr == nil {
			file = Info{File: plan.File{Location: location, Size: aws.ToInt64(head.ContentLength), Pin: pinOf(head.ETag)}, Mode: 0o666, ModTime: aws.ToTime(head.LastModified)}
			if file.Size > 0 {
				return file, nil
			}
			if aws.ToString(head.ContentType) == "httpd/unix-directory" { // A server with real folders.
				headErr = &fs.PathError{Op: "stat", Path: location, Err: fs.ErrNotExist}
			}
		} else if _, answered := errors.AsType[*fs.PathError](headErr); !answered {
			return Info{}, headErr
		}
	}
	// The answer to HEAD has no body, so only this one can name a missing bucket.
	for page, err := range s.pages(ctx, location, prefixOf(location), nil, 1) {
		switch {
		case errors.Is(err, fs.ErrPermission) && key != "" && headErr == nil:
			return file, nil
		case err != nil:
			return Info{}, err
		case key == "" || len(page.Contents) > 0:
			return folderInfo(location), nil
		}
	}
	return file, headErr
}

// Resolve gives Hadoop's other names for the scheme as s3.
func (*s3Store) Resolve(_ context.Context, location string) (string, error) {
	_, rest, _ := strings.Cut(location, "://")
	return "s3://" + rest, nil
}

func (*s3Store) Fingerprint(_ context.Context, file plan.File) (plan.File, error) { return file, nil }

func (s *s3Store) Open(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	r := &resumingReader{ctx: ctx, location: file.Location, offset: start, end: min(end, file.Size)}
	r.open = func(offset int64) (io.ReadCloser, error) {
		body, err := s.get(ctx, file, offset, r.end)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = changed(file.Location, "removed")
		case errors.Is(err, errPrecondition):
			err = changed(file.Location, "replaced")
		}
		return body, err
	}
	return r.start()
}

// get checks the answer as well as making the request conditional, which not every server heeds.
func (s *s3Store) get(ctx context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	if start >= end { // No range can say that.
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
	out, err := callS3(ctx, s, "read", file.Location, (*s3.Client).GetObject, just(in))
	if err == nil && out.ContentLength == nil && out.ContentRange == nil {
		_ = out.Body.Close()
		out, err = callS3(ctx, s, "read", file.Location, (*s3.Client).GetObject, just(in), asStored)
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
