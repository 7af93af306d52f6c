package s3

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"sluice/internal/storage"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// An upload is a multipart upload. Its object stays invisible until the upload is completed, which any
// process can do. A task therefore uploads straight to the final key, and the commit completes only the
// winning attempts' uploads, as Hadoop's S3A committers do.
//
// While an upload is pending, this struct is stored as JSON in a hidden object, its record, because not every
// server can list uploads.
type upload struct {
	Version int `json:"version"`
	// Location is where the object will appear.
	Location string `json:"location"`
	ID       string `json:"id"`
	// Stamp is a random ID in the object's metadata, which shows whether this upload wrote the object.
	Stamp string `json:"stamp"`
}

const (
	uploadVersion = 1
	recordSuffix  = ".sluice-upload"
	stampKey      = "sluice-stamp"
)

func recordOf(location string) string {
	return storage.Join(storage.Parent(location), "."+storage.Name(location)+recordSuffix)
}

func (s *Store) put(ctx context.Context, location string, content []byte, in s3.PutObjectInput) (err error) {
	if in.ServerSideEncryption, in.SSEKMSKeyId, err = encryptionOf(ctx, location); err != nil {
		return err
	}
	o := objectAt(location)
	_, err = call(ctx, s, "write", location, (*s3.Client).PutObject, func() *s3.PutObjectInput {
		in.Bucket, in.Key, in.Body = o.bucket, o.key, bytes.NewReader(content)
		in.ContentMD5, in.ChecksumAlgorithm = s.checksum(location, content)
		return &in
	})
	return err
}

func (s *Store) createUpload(ctx context.Context, location, stamp string) (*upload, error) {
	encryption, kmsKey, err := encryptionOf(ctx, location)
	if err != nil {
		return nil, err
	}
	o := objectAt(location)
	out, err := call(ctx, s, "write", location, (*s3.Client).CreateMultipartUpload, func() *s3.CreateMultipartUploadInput {
		return &s3.CreateMultipartUploadInput{
			Bucket: o.bucket, Key: o.key, Metadata: map[string]string{stampKey: stamp}, ChecksumAlgorithm: s.checksumAlgorithm(location),
			ServerSideEncryption: encryption, SSEKMSKeyId: kmsKey,
		}
	})
	if err != nil {
		return nil, err
	}
	return &upload{Version: uploadVersion, Location: location, ID: aws.ToString(out.UploadId), Stamp: stamp}, nil
}

func (s *Store) uploadPart(ctx context.Context, u *upload, number int32, content []byte) (types.CompletedPart, error) {
	o := objectAt(u.Location)
	out, err := call(ctx, s, "write", u.Location, (*s3.Client).UploadPart, func() *s3.UploadPartInput {
		in := &s3.UploadPartInput{Bucket: o.bucket, Key: o.key, UploadId: &u.ID, PartNumber: &number, Body: bytes.NewReader(content)}
		in.ContentMD5, in.ChecksumAlgorithm = s.checksum(u.Location, content)
		return in
	})
	if err != nil {
		return types.CompletedPart{}, err
	}
	return types.CompletedPart{ETag: out.ETag, PartNumber: &number, ChecksumCRC32: out.ChecksumCRC32}, nil
}

// begin starts an upload and writes its record, before any part is sent.
func (s *Store) begin(ctx context.Context, location, stamp, record string) (*upload, error) {
	u, err := s.createUpload(ctx, location, stamp)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(u)
	if err == nil {
		err = s.put(ctx, record, text, s3.PutObjectInput{})
	}
	if err != nil {
		s.abandon(ctx, u, record)
		return nil, err
	}
	return u, nil
}

var errNoRecord = errors.New("it is not the record of an upload")

func (s *Store) readRecord(ctx context.Context, record string) (*upload, error) {
	o := objectAt(record)
	out, err := call(ctx, s, "read", record, (*s3.Client).GetObject, just(&s3.GetObjectInput{Bucket: o.bucket, Key: o.key}))
	if err != nil {
		return nil, err
	}
	defer func() { _ = out.Body.Close() }()
	const longest = 64 << 10
	text, err := io.ReadAll(io.LimitReader(out.Body, longest))
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: record, Err: err}
	}
	var u upload
	if err := json.Unmarshal(text, &u); u.Version > uploadVersion {
		return nil, fault.OtherVersion(fault.Final, record, u.Version, uploadVersion)
	} else if err != nil || u.Version != uploadVersion || u.ID == "" {
		return nil, &fs.PathError{Op: "read", Path: record, Err: errNoRecord}
	}
	return &u, nil
}

func (s *Store) abort(ctx context.Context, u *upload) error {
	o := objectAt(u.Location)
	_, err := call(ctx, s, "abort the upload of", u.Location, (*s3.Client).AbortMultipartUpload,
		just(&s3.AbortMultipartUploadInput{Bucket: o.bucket, Key: o.key, UploadId: &u.ID}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *Store) abortRecorded(ctx context.Context, record string) error {
	u, err := s.readRecord(ctx, record)
	if err == nil {
		err = s.abort(ctx, u)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoRecord) {
		return nil
	}
	return err
}

// abandon aborts an upload and removes its record. If the abort fails, the record stays so that RemoveAll can
// retry it.
func (s *Store) abandon(ctx context.Context, u *upload, record string) {
	if ctx = context.WithoutCancel(ctx); s.abort(ctx, u) == nil {
		_ = s.delete(ctx, record, nil)
	}
}

// hasStamp reports whether the object at a location was written by the upload with that stamp. It detects a
// write that succeeded although its response was lost and its retry failed.
func (s *Store) hasStamp(ctx context.Context, location, stamp string) bool {
	head, err := s.head(ctx, location)
	return err == nil && head.Metadata[stampKey] == stamp
}

func (s *Store) complete(ctx context.Context, u *upload, parts []types.CompletedPart, ifNoneMatch *string) error {
	o := objectAt(u.Location)
	_, err := call(ctx, s, "complete the upload of", u.Location, (*s3.Client).CompleteMultipartUpload, just(&s3.CompleteMultipartUploadInput{
		Bucket: o.bucket, Key: o.key, UploadId: &u.ID, IfNoneMatch: ifNoneMatch, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}))
	if err != nil && s.hasStamp(ctx, u.Location, u.Stamp) {
		return nil
	}
	return err
}

func (s *Store) Prepare(ctx context.Context, staged, final string, size int64) (func(context.Context) error, error) {
	head, err := s.head(ctx, staged)
	if err == nil {
		file := plan.File{Location: staged, Size: aws.ToInt64(head.ContentLength), Pin: pinOf(head.ETag)}
		if err := storage.CheckSize(file.Size, size); err != nil {
			return nil, err
		}
		publish, _, err := s.prepareCopy(ctx, file, final) // Removing the staging folder does the clean-up.
		return publish, err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	u, err := s.readRecord(ctx, recordOf(staged))
	if err != nil {
		return nil, err
	}
	if *objectAt(u.Location).key != *objectAt(final).key {
		return nil, fmt.Errorf("it was uploaded as %s", u.Location)
	}
	if s.hasStamp(ctx, final, u.Stamp) {
		return func(context.Context) error { return nil }, nil
	}
	parts, uploaded, err := s.partsOf(ctx, u)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return s.complete(ctx, u, parts, nil) }, storage.CheckSize(uploaded, size)
}

// CheckPublish tests that the server can copy objects, and that the credentials may write at final. Starting
// an upload needs the same permission as any other write, but is invisible to readers.
func (s *Store) CheckPublish(ctx context.Context, staged plan.File, final string) error {
	if err := s.copyObject(ctx, staged.Location, staged.Location+".copy"); err != nil {
		return err
	}
	u, err := s.createUpload(ctx, final, newStamp())
	if err == nil {
		_ = s.abort(ctx, u) // If this fails, the empty upload costs nothing.
	} else if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// partsOf returns an upload's parts in order. A server may list a part once for each time that it was sent,
// each with its own ETag; the latest one is used.
func (s *Store) partsOf(ctx context.Context, u *upload) (parts []types.CompletedPart, size int64, err error) {
	o := objectAt(u.Location)
	latest := map[int32]types.Part{}
	for marker, more := (*string)(nil), true; more; {
		page, err := call(ctx, s, "find the upload of", u.Location, (*s3.Client).ListParts,
			just(&s3.ListPartsInput{Bucket: o.bucket, Key: o.key, UploadId: &u.ID, PartNumberMarker: marker}))
		if err != nil {
			return nil, 0, err
		}
		for _, part := range page.Parts {
			number := aws.ToInt32(part.PartNumber)
			if !aws.ToTime(part.LastModified).Before(aws.ToTime(latest[number].LastModified)) {
				latest[number] = part
			}
		}
		marker = page.NextPartNumberMarker
		more = aws.ToBool(page.IsTruncated) && marker != nil
	}
	for _, number := range slices.Sorted(maps.Keys(latest)) {
		part := latest[number]
		parts = append(parts, types.CompletedPart{ETag: part.ETag, PartNumber: part.PartNumber, ChecksumCRC32: part.ChecksumCRC32})
		size += aws.ToInt64(part.Size)
	}
	return parts, size, nil
}
