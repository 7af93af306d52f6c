package s3

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/remote"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"sluice/internal/plan"
)

// maxConcurrent limits the concurrent requests of one operation on many objects.
const maxConcurrent = 16

// Mkdir writes a marker object, so that the folder exists while it is empty.
func (s *Store) Mkdir(ctx context.Context, location string) error {
	if err := mustBeMissing(ctx, s, "mkdir", location); err != nil {
		return err
	}
	return s.put(ctx, location+"/", nil, s3.PutObjectInput{})
}

func mustBeMissing(ctx context.Context, s *Store, op, location string) error {
	_, err := s.Stat(ctx, location)
	if err == nil {
		return &fs.PathError{Op: op, Path: location, Err: fs.ErrExist}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Rename copies every object before it removes any.
func (s *Store) Rename(ctx context.Context, from, to string) error {
	info, err := s.Stat(ctx, from)
	if err == nil {
		err = mustBeMissing(ctx, s, "rename", to)
	}
	if _, inside := storage.Within(from, to); inside || !storage.SameRoot(from, to) {
		err = storage.CrossRootError("rename", from, to)
	}
	if err != nil {
		return err
	}
	if !info.Mode.IsDir() {
		if err := s.copy(ctx, info.File, to); err != nil {
			return err
		}
		return s.delete(ctx, from, nil)
	}
	err = s.eachBelow(ctx, from, func(ctx context.Context, file plan.File) error {
		target := to + strings.TrimPrefix(file.Location, from)
		if strings.HasSuffix(target, "/") {
			return s.put(ctx, target, nil, s3.PutObjectInput{})
		}
		return s.copy(ctx, file, target)
	})
	if err != nil {
		return err
	}
	return s.RemoveAll(ctx, from)
}

func (*Store) Exchange(context.Context, string, string) error { return errors.ErrUnsupported }

// Sync has nothing to do: a request that succeeded is durable.
func (*Store) Sync(context.Context, string) error { return nil }

func (s *Store) delete(ctx context.Context, location string, ifMatch *string) error {
	o := objectAt(location)
	_, err := call(ctx, s, "remove", location, (*s3.Client).DeleteObject, just(&s3.DeleteObjectInput{Bucket: o.bucket, Key: o.key, IfMatch: ifMatch}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *Store) Remove(ctx context.Context, location string) error {
	info, err := s.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		s.prune(ctx, []string{location})
	}
	if err != nil {
		return err
	}
	if !info.Mode.IsDir() {
		return s.delete(ctx, location, nil)
	}
	for _, err := range s.List(ctx, location, nil) {
		if err == nil {
			err = &fs.PathError{Op: "remove", Path: location, Err: syscall.ENOTEMPTY}
		}
		return err
	}
	return s.deleteMarker(ctx, location)
}

func (s *Store) deleteMarker(ctx context.Context, folder string) error {
	if prefixOf(folder) == "" {
		return nil // Deleting the empty key would remove the bucket.
	}
	return s.delete(ctx, folder+"/", nil)
}

// RemoveAll also aborts the pending multipart uploads that are recorded below the folder. See upload.
func (s *Store) RemoveAll(ctx context.Context, location string) error {
	var mu sync.Mutex
	emptied := map[string]bool{}
	err := s.eachBelow(ctx, location, func(ctx context.Context, file plan.File) error {
		mu.Lock()
		for folder := storage.Parent(file.Location); len(folder) > len(location); folder = storage.Parent(folder) {
			emptied[folder] = true
		}
		mu.Unlock()
		if strings.HasSuffix(file.Location, recordSuffix) {
			if err := s.abortRecorded(ctx, file.Location); err != nil {
				return err
			}
		}
		return s.delete(ctx, file.Location, nil)
	})
	if err != nil || prefixOf(location) == "" {
		return err
	}
	var below []string
	for folder := range emptied {
		if _, inside := storage.Within(location, folder); inside { // A key that contains ".." can name a folder outside the location.
			below = append(below, folder)
		}
	}
	s.prune(ctx, append(below, location))
	return s.delete(ctx, location, nil)
}

// prune removes emptied folders, deepest first. A server with real folders would otherwise keep listing them
// for a while. On other servers it has no effect.
func (s *Store) prune(ctx context.Context, folders []string) {
	byDepth := map[int][]string{}
	for _, folder := range folders {
		depth := strings.Count(folder, "/")
		byDepth[depth] = append(byDepth[depth], folder)
	}
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(byDepth))) {
		var group errgroup.Group
		group.SetLimit(maxConcurrent)
		for _, folder := range byDepth[depth] {
			group.Go(func() error { return s.deleteMarker(ctx, folder) })
		}
		_ = group.Wait()
	}
}

// eachBelow calls do concurrently for every object below a folder, including folder markers.
func (s *Store) eachBelow(ctx context.Context, folder string, do func(context.Context, plan.File) error) error {
	root, _ := storage.SplitRoot(folder)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrent)
	for page, err := range s.pages(ctx, folder, prefixOf(folder), nil, pageSize) {
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		for _, o := range page.Contents {
			group.Go(func() error {
				return do(ctx, plan.File{Location: root + "/" + *o.Key, Size: aws.ToInt64(o.Size), Pin: pinOf(o.ETag)})
			})
		}
	}
	return group.Wait()
}

func (s *Store) RemoveVersion(ctx context.Context, file plan.File) error {
	head, err := s.head(ctx, file.Location) // Some servers ignore If-Match on a delete.
	if err == nil && pinOf(head.ETag) == file.Pin {
		err = ifSupported(quoted(file.Pin), func(version *string) error { return s.delete(ctx, file.Location, version) })
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errPrecondition) {
		return nil
	}
	return err
}

func (s *Store) Lock(ctx context.Context, location string) (storage.Lock, error) {
	return remote.NewLease(ctx, s, location)
}

// Touch rewrites the file, on condition that it still exists. It fetches the current ETag for the condition,
// because each write may change it.
func (s *Store) Touch(ctx context.Context, file storage.Info, _ time.Time) error {
	head, err := s.head(ctx, file.Location)
	if err != nil {
		return err
	}
	return ifSupported(quoted(pinOf(head.ETag)), func(version *string) error {
		return s.put(ctx, file.Location, nil, s3.PutObjectInput{IfMatch: version})
	})
}
