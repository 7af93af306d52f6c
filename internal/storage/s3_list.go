package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"sluice/internal/plan"
)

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

// listPrefix reads the whole listing before it yields any of it, because a directory bucket lists
// its keys in no order. Such a bucket also refuses a prefix that does not end in a slash.
func (s *s3Store) listPrefix(ctx context.Context, folder, namePrefix string, want Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		entries, err := s.entries(ctx, folder, namePrefix, want)
		if namePrefix != "" && (errors.Is(err, errBadRequest) || errors.Is(err, errors.ErrUnsupported)) {
			entries, err = s.entries(ctx, folder, "", func(name string, mayBeFolder bool) bool {
				return strings.HasPrefix(name, namePrefix) && (want == nil || want(name, mayBeFolder))
			})
		}
		if err != nil {
			yield(Info{}, err)
			return
		}
		slices.SortFunc(entries, func(a, b s3Entry) int { return strings.Compare(a.key, b.key) })
		// Out of order, a folder can come up on several pages.
		for _, entry := range slices.CompactFunc(entries, func(a, b s3Entry) bool { return a.key == b.key }) {
			if !yield(entry.Info, nil) {
				return
			}
		}
	}
}

// An s3Entry is a file, or a folder whose key ends in a slash.
type s3Entry struct {
	key string
	Info
}

// entries gives, in the server's order, what a folder holds that has the prefix and is wanted.
func (s *s3Store) entries(ctx context.Context, folder, namePrefix string, want Filter) (wanted []s3Entry, _ error) {
	root, _ := splitRoot(folder)
	prefix := prefixOf(folder)
	for page, err := range s.pages(ctx, folder, prefix+namePrefix, new("/"), pageSize) {
		if err != nil {
			return nil, err
		}
		for _, entry := range entriesOf(page, root) {
			if entry.key == "/" {
				return nil, fmt.Errorf("list %s: it has keys that start with a slash, which no location can name", folder)
			}
			name, inside := strings.CutPrefix(entry.key, prefix)
			// Consoles mark a folder with an object of its own name, and older Hadoops with a suffix.
			marker := name == "" || entry.Size == 0 && strings.HasSuffix(name, "_$folder$")
			if inside && !marker && (want == nil || want(strings.TrimSuffix(name, "/"), entry.Mode.IsDir())) {
				wanted = append(wanted, entry)
			}
		}
	}
	return wanted, nil
}

func entriesOf(page *s3.ListObjectsV2Output, root string) (entries []s3Entry) {
	for _, o := range page.Contents {
		file := plan.File{Location: root + "/" + *o.Key, Size: aws.ToInt64(o.Size), Pin: pinOf(o.ETag)}
		entries = append(entries, s3Entry{*o.Key, Info{File: file, Mode: 0o666, ModTime: aws.ToTime(o.LastModified)}})
	}
	for _, below := range page.CommonPrefixes {
		entries = append(entries, s3Entry{*below.Prefix, folderInfo(root + "/" + strings.TrimSuffix(*below.Prefix, "/"))})
	}
	return entries
}
