package s3

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"

	"sluice/internal/storage"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"sluice/internal/plan"
)

// pages lists the keys that have a prefix. It asks for URL-encoded keys, because XML cannot carry every
// character, and decodes them.
func (s *Store) pages(ctx context.Context, location, prefix string, delimiter *string, size int32) iter.Seq2[*s3.ListObjectsV2Output, error] {
	return func(yield func(*s3.ListObjectsV2Output, error) bool) {
		var token *string
		for {
			page, err := call(ctx, s, "list", location, (*s3.Client).ListObjectsV2, just(&s3.ListObjectsV2Input{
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

// List sorts a folder as if its name ended in a slash. A missing folder lists as empty.
func (s *Store) List(ctx context.Context, folder string, want storage.Filter) iter.Seq2[storage.Info, error] {
	return s.ListPrefix(ctx, folder, "", want)
}

// ListPrefix reads the whole listing before it yields, because a directory bucket returns keys unsorted. Such
// a bucket also rejects a prefix that does not end in a slash; the prefix is then applied here.
func (s *Store) ListPrefix(ctx context.Context, folder, namePrefix string, want storage.Filter) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		entries, err := s.entries(ctx, folder, namePrefix, want)
		if namePrefix != "" && (errors.Is(err, errBadRequest) || errors.Is(err, errors.ErrUnsupported)) {
			entries, err = s.entries(ctx, folder, "", func(name string, mayBeFolder bool) bool {
				return strings.HasPrefix(name, namePrefix) && (want == nil || want(name, mayBeFolder))
			})
		}
		if err != nil {
			yield(storage.Info{}, err)
			return
		}
		slices.SortFunc(entries, func(a, b listEntry) int { return strings.Compare(a.key, b.key) })
		// In an unsorted listing, a folder can appear on several pages.
		for _, entry := range slices.CompactFunc(entries, func(a, b listEntry) bool { return a.key == b.key }) {
			if !yield(entry.Info, nil) {
				return
			}
		}
	}
}

// A listEntry is a file, or a folder whose key ends in a slash.
type listEntry struct {
	key string
	storage.Info
}

// entries returns a folder's entries that have the prefix and pass the filter, in the server's order.
func (s *Store) entries(ctx context.Context, folder, namePrefix string, want storage.Filter) (wanted []listEntry, _ error) {
	root, _ := storage.SplitRoot(folder)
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
			// Skip the objects that only mark a folder. Web consoles name one after the folder's prefix, and older
			// Hadoop versions add _$folder$.
			marker := name == "" || entry.Size == 0 && strings.HasSuffix(name, "_$folder$")
			if inside && !marker && (want == nil || want(strings.TrimSuffix(name, "/"), entry.Mode.IsDir())) {
				wanted = append(wanted, entry)
			}
		}
	}
	return wanted, nil
}

func entriesOf(page *s3.ListObjectsV2Output, root string) (entries []listEntry) {
	for _, o := range page.Contents {
		file := plan.File{Location: root + "/" + *o.Key, Size: aws.ToInt64(o.Size), Pin: pinOf(o.ETag)}
		entries = append(entries, listEntry{*o.Key, storage.Info{File: file, Mode: 0o666, ModTime: aws.ToTime(o.LastModified)}})
	}
	for _, below := range page.CommonPrefixes {
		entries = append(entries, listEntry{*below.Prefix, folderInfo(root + "/" + strings.TrimSuffix(*below.Prefix, "/"))})
	}
	return entries
}
