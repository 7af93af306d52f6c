package storage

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

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// An upload is a multipart upload. It is recorded as JSON in a hidden object for as long as it may
// be pending, since not every server can list uploads.
type upload struct {
	Version int `json:"version"`
	// Location is where the object will appear.
	Location string `json:"location"`
	ID       string `json:"id"`
	// Stamp is in the object's metadata, and tells it from any other at that location.
	Stamp string `json:"stamp"`
}

const (
	uploadVersion = 1
	recordSuffix  = ".sluice-upload"
	stampKey      = "sluice-stamp"
)

func recordOf(location string) string { return Join(Parent(location), "."+Name(location)+recordSuffix) }

func (s *s3Store) put(ctx context.Context, location string, content []byte, in s3.PutObjectInput) (err error) {
	if in.ServerSideEncryption, in.SSEKMSKeyId, err = encryptionOf(ctx, location); err != nil {
		return err
	}
	o := objectAt(location)
	_, err = callS3(ctx, s, "write", location, (*s3.Client).PutObject, func() *s3.PutObjectInput {
		in.Bucket, in.Key, in.Body = o.bucket, o.key, bytes.NewReader(content)
		in.ContentMD5, in.ChecksumAlgorithm = s.checksum(location, content)
		return &in
	})
	return err
}

func (s *s3Store) createUpload(ctx context.Context, location, stamp string) (*upload, error) {
	encryption, kmsKey, err := encryptionOf(ctx, location)
	if err != nil {
		return nil, err
	}
	o := objectAt(location)
	out, err := callS3(ctx, s, "write", location, (*s3.Client).CreateMultipartUpload, func() *s3.CreateMultipartUploadInput {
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

func (s *s3Store) uploadPart(ctx context.Context, u *upload, number int32, content []byte) (types.CompletedPart, error) {
	o := objectAt(u.Location)
	out, err := callS3(ctx, s, "write", u.Location, (*s3.Client).UploadPart, func() *s3.UploadPartInput {
		in := &s3.UploadPartInput{Bucket: o.bucket, Key: o.key, UploadId: &u.ID, PartNumber: &number, Body: bytes.NewReader(content)}
		in.ContentMD5, in.ChecksumAlgorithm = s.checksum(u.Location, content)
		return in
	})
	if err != nil {
		return types.CompletedPart{}, err
	}
	return types.CompletedPart{ETag: out.ETag, PartNumber: &number, ChecksumCRC32: out.ChecksumCRC32}, nil
}

// begin starts an upload. No bytes are sent before it is recorded.
func (s *s3Store) begin(ctx context.Context, location, stamp, record string) (*upload, error) {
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

func (s *s3Store) recorded(ctx context.Context, record string) (*upload, error) {
	o := objectAt(record)
	out, err := callS3(ctx, s, "read", record, (*s3.Client).GetObject, just(&s3.GetObjectInput{Bucket: o.bucket, Key: o.key}))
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

func (s *s3Store) abort(ctx context.Context, u *upload) error {
	o := objectAt(u.Location)
	_, err := callS3(ctx, s, "abort the upload of", u.Location, (*s3.Client).AbortMultipartUpload,
		just(&s3.AbortMultipartUploadInput{Bucket: o.bucket, Key: o.key, UploadId: &u.ID}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *s3Store) abortRecorded(ctx context.Context, record string) error {
	u, err := s.recorded(ctx, record)
	if err == nil {
		err = s.abort(ctx, u)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoRecord) {
		return nil
	}
	return err
}

// abandon keeps the record of an upload that it cannot abort, for RemoveAll.
func (s *s3Store) abandon(ctx context.Context, u *upload, record string) {
	if ctx = context.WithoutCancel(ctx); s.abort(ctx, u) == nil {
		_ = s.delete(ctx, record, nil)
	}
}

// hasStamp reports whether a write took effect although its answer, perhaps to a retry, says not.
func (s *s3Store) hasStamp(ctx context.Context, location, stamp string) bool {
	head, err := s.head(ctx, location)
	return err == nil && head.Metadata[stampKey] == stamp
}

func (s *s3Store) complete(ctx context.Context, u *upload, parts []types.CompletedPart, ifNoneMatch *string) error {
	o := objectAt(u.Location)
	_, err := callS3(ctx, s, "complete the upload of", u.Location, (*s3.Client).CompleteMultipartUpload, just(&s3.CompleteMultipartUploadInput{
		Bucket: o.bucket, Key: o.key, UploadId: &u.ID, IfNoneMatch: ifNoneMatch, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}))
	if err != nil && s.hasStamp(ctx, u.Location, u.Stamp) {
		return nil
	}
	return err
}

func (s *s3Store) Prepare(ctx context.Context, staged, final string, size int64) (func(context.Context) error, error) {
	head, err := s.head(ctx, staged)
	if err == nil {
		file := plan.File{Location: staged, Size: aws.ToInt64(head.ContentLength), Pin: pinOf(head.ETag)}
		if err := checkSize(file.Size, size); err != nil {
			return nil, err
		}
		publish, _, err := s.prepareCopy(ctx, file, final) // What it leaves goes with the staged file's folder.
		return publish, err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	u, err := s.recorded(ctx, recordOf(staged))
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
	return func(ctx context.Context) error { return s.complete(ctx, u, parts, nil) }, checkSize(uploaded, size)
}

// A PublishChecker is a Flat store that can tell beforehand whether it may publish a file.
type PublishChecker interface {
	// CheckPublish makes the kinds of request that publish a staged file, but changes nothing at
	// final. What it leaves goes with the staged file's folder.
	CheckPublish(ctx context.Context, staged plan.File, final string) error
}

// CheckPublish finds out whether the server copies objects, and whether the credentials may write
// at final. To start an upload takes the same permission as any other write, and shows nothing.
func (s *s3Store) CheckPublish(ctx context.Context, staged plan.File, final string) error {
	if err := s.copyObject(ctx, staged.Location, staged.Location+".copy"); err != nil {
		return err
	}
	u, err := s.createUpload(ctx, final, newStamp())
	if err == nil {
		_ = s.abort(ctx, u) // It has no parts, so it costs nothing if it stays.
	} else if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

func checkSize(found, written int64) error {
	if found != written {
		return fmt.Errorf("it has %d bytes, but %d were written", found, written)
	}
	return nil
}

// partsOf gives an upload's parts in order. A server may list a part once for each time that it was
// sent, each with its own ETag; the latest counts.
func (s *s3Store) partsOf(ctx context.Context, u *upload) (parts []types.CompletedPart, size int64, err error) {
	o := objectAt(u.Location)
	latest := map[int32]types.Part{}
	for marker, more := (*string)(nil), true; more; {
		page, err := callS3(ctx, s, "find the upload of", u.Location, (*s3.Client).ListParts,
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
