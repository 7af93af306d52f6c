package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"sluice/internal/plan"
)

// maxKeyBytes is S3's limit.
const maxKeyBytes = 1024

func folderInfo(location string) Info {
	return Info{File: plan.File{Location: location}, Mode: fs.ModeDir | 0o777, ModTime: time.Unix(0, 0)}
}

// pinOf gives an ETag without the quotes, which some servers leave out of a listing.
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
	return callS3(ctx, s, "stat", location, (*s3.Client).HeadObject, just(&s3.HeadObjectInput{Bucket: o.bucket, Key: o.key}))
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
	// The answer to HEAD has no body, so only this one can name a missing bucket or wrong credentials.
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

// pages lists the keys with a prefix, decoded. Encoding lets a key hold what XML cannot.
func (s *s3Store) pages(ctx context.Context, location, prefix string, delimiter *string, size int32) iter.Seq2[*s3.ListObjectsV2Output, error] {
	return func(yield func(*s3.ListObjectsV2Output, error) bool) {
		var token *string
		for {
			page, err := callS3(ctx, s, "list", location, (*s3.Client).ListObjectsV2, just(&s3.ListObjectsV2Input{
				Bucket: objectAt(location).bucket, Prefix: &prefix, Delimiter: delimiter, MaxKeys: &size,
				ContinuationToken: token, EncodingType: types.EncodingTypeUrl,
			}))
			if err == nil {
				err = decodePage(page)
			}
			if !yield(page, err) || err != nil || !aws.ToBool(page.IsTruncated) {
				return
			}
			if token = page.NextContinuationToken; aws.ToString(token) == "" {
				yield(nil, fmt.Errorf("list %s: the server cut the listing short", location))
				return
			}
		}
	}
}

func decodePage(page *s3.ListObjectsV2Output) (failed error) {
	decode := func(key **string) {
		text := aws.ToString(*key)
		if page.EncodingType == types.EncodingTypeUrl {
			var err error
			text, err = url.QueryUnescape(text)
			failed = errors.Join(failed, err)
		}
		*key = &text
	}
	for i := range page.Contents {
		decode(&page.Contents[i].Key)
	}
	for i := range page.CommonPrefixes {
		decode(&page.CommonPrefixes[i].Prefix)
	}
	return failed
}

const pageSize = 1000

// List gives a folder where its name with a slash would come, and nothing for one that is missing.
func (s *s3Store) List(ctx context.Context, folder string, want Filter) iter.Seq2[Info, error] {
	return s.listPrefix(ctx, folder, "", want)
}

func (s *s3Store) listPrefix(ctx context.Context, folder, namePrefix string, want Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		root, _ := splitRoot(folder)
		prefix := prefixOf(folder)
		for page, err := range s.pages(ctx, folder, prefix+namePrefix, new("/"), pageSize) {
			if err != nil {
				yield(Info{}, err)
				return
			}
			for key, info := range entriesOf(page, root) {
				name, inside := strings.CutPrefix(key, prefix)
				if key == "/" {
					yield(Info{}, fmt.Errorf("list %s: it has keys that start with a slash, which no location can name", folder))
					return
				}
				// Consoles mark a folder with an object of its own name, and older Hadoops with a suffix.
				if marker := name == "" || info.Size == 0 && strings.HasSuffix(name, "_$folder$"); marker || !inside {
					continue
				}
				if (want == nil || want(strings.TrimSuffix(name, "/"), info.Mode.IsDir())) && !yield(info, nil) {
					return
				}
			}
		}
	}
}

// entriesOf merges a page's objects and prefixes in order of key.
func entriesOf(page *s3.ListObjectsV2Output, root string) iter.Seq2[string, Info] {
	return func(yield func(string, Info) bool) {
		for files, folders, more := page.Contents, page.CommonPrefixes, true; more && len(files)+len(folders) > 0; {
			if len(files) == 0 || len(folders) > 0 && *folders[0].Prefix < *files[0].Key {
				key := *folders[0].Prefix
				more, folders = yield(key, folderInfo(root+"/"+strings.TrimSuffix(key, "/"))), folders[1:]
				continue
			}
			o := files[0]
			file := plan.File{Location: root + "/" + *o.Key, Size: aws.ToInt64(o.Size), Pin: pinOf(o.ETag)}
			more, files = yield(*o.Key, Info{File: file, Mode: 0o666, ModTime: aws.ToTime(o.LastModified)}), files[1:]
		}
	}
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
