package storage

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

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"sluice/internal/plan"
)

// callsAtOnce bounds the requests of one operation on many objects.
const callsAtOnce = 16

// Mkdir writes a marker, so that the folder shows while it is empty.
func (s *s3Store) Mkdir(ctx context.Context, location string) error {
	if err := mustBeMissing(ctx, s, "mkdir", location); err != nil {
		return err
	}
	return s.put(ctx, location+"/", nil, s3.PutObjectInput{})
}

func mustBeMissing(ctx context.Context, s Store, op, location string) error {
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
func (s *s3Store) Rename(ctx context.Context, from, to string) error {
	info, err := s.Stat(ctx, from)
	if err == nil {
		err = mustBeMissing(ctx, s, "rename", to)
	}
	if _, inside := Within(from, to); inside || !SameRoot(from, to) {
		err = linkError("rename", from, to, errOtherRoot)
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

func (*s3Store) Exchange(context.Context, string, string) error { return errors.ErrUnsupported }

// Sync has nothing to do: a request that succeeded is durable.
func (*s3Store) Sync(context.Context, string) error { return nil }

func (s *s3Store) delete(ctx context.Context, location string, ifMatch *string) error {
	o := objectAt(location)
	_, err := callS3(ctx, s, "remove", location, (*s3.Client).DeleteObject, just(&s3.DeleteObjectInput{Bucket: o.bucket, Key: o.key, IfMatch: ifMatch}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *s3Store) Remove(ctx context.Context, location string) error {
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

func (s *s3Store) deleteMarker(ctx context.Context, folder string) error {
	if prefixOf(folder) == "" {
		return nil // That request would remove the bucket.
	}
	return s.delete(ctx, folder+"/", nil)
}

// RemoveAll also aborts the uploads that are recorded below a folder.
func (s *s3Store) RemoveAll(ctx context.Context, location string) error {
	var mu sync.Mutex
	emptied := map[string]bool{}
	err := s.eachBelow(ctx, location, func(ctx context.Context, file plan.File) error {
		mu.Lock()
		for folder := Parent(file.Location); len(folder) > len(location); folder = Parent(folder) {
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
		if _, inside := Within(location, folder); inside { // A key may have ".." in it.
			below = append(below, folder)
		}
	}
	s.prune(ctx, append(below, location))
	return s.delete(ctx, location, nil)
}

// prune removes emptied folders, the deepest first. A server with real folders would else go on
// listing them for a while; to any other this means nothing.
func (s *s3Store) prune(ctx context.Context, folders []string) {
	byDepth := map[int][]string{}
	for _, folder := range folders {
		depth := strings.Count(folder, "/")
		byDepth[depth] = append(byDepth[depth], folder)
	}
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(byDepth))) {
		var group errgroup.Group
		group.SetLimit(callsAtOnce)
		for _, folder := range byDepth[depth] {
			group.Go(func() error { return s.deleteMarker(ctx, folder) })
		}
		_ = group.Wait()
	}
}

// eachBelow calls do for every object below a folder, markers too, several at once.
func (s *s3Store) eachBelow(ctx context.Context, folder string, do func(context.Context, plan.File) error) error {
	root, _ := splitRoot(folder)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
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

func (s *s3Store) RemoveVersion(ctx context.Context, file plan.File) error {
	head, err := s.head(ctx, file.Location) // Not every server heeds the condition.
	if err == nil && pinOf(head.ETag) == file.Pin {
		err = ifSupported(quoted(file.Pin), func(version *string) error { return s.delete(ctx, file.Location, version) })
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errPrecondition) {
		return nil
	}
	return err
}

func (s *s3Store) Hold(ctx context.Context, location string) (Lock, error) {
	return holdLease(ctx, s, location)
}

// touch writes the file again, on condition that it is still there. The condition is the ETag that
// it has now, since each write may give it a new one.
func (s *s3Store) touch(ctx context.Context, file Info, _ time.Time) error {
	head, err := s.head(ctx, file.Location)
	if err != nil {
		return err
	}
	return ifSupported(quoted(pinOf(head.ETag)), func(version *string) error {
		return s.put(ctx, file.Location, nil, s3.PutObjectInput{IfMatch: version})
	})
}
