package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"strings"

	"sluice/internal/fault"

	"sluice/internal/storage"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Every upload carries a checksum, because a bucket with Object Lock requires one. The default is
// Content-MD5, since many servers other than Amazon's reject the newer algorithms. CRC32 is used if the
// user's AWS settings ask for checksums, and in a directory bucket, which does not accept MD5.

// limitChecksums turns off the SDK's automatic checksums, unless the environment or the profile configures
// them. It reports whether the user asked for them on uploads.
func limitChecksums(settings *aws.Config) bool {
	var requests aws.RequestChecksumCalculation
	var responses aws.ResponseChecksumValidation
	for _, source := range settings.ConfigSources { // The environment comes first.
		switch source := source.(type) {
		case config.EnvConfig:
			requests, responses = cmp.Or(requests, source.RequestChecksumCalculation), cmp.Or(responses, source.ResponseChecksumValidation)
		case config.SharedConfig:
			requests, responses = cmp.Or(requests, source.RequestChecksumCalculation), cmp.Or(responses, source.ResponseChecksumValidation)
		}
	}
	settings.RequestChecksumCalculation = cmp.Or(requests, aws.RequestChecksumCalculationWhenRequired)
	settings.ResponseChecksumValidation = cmp.Or(responses, aws.ResponseChecksumValidationWhenRequired)
	return requests == aws.RequestChecksumCalculationWhenSupported
}

// checksumAlgorithm returns "" where Content-MD5 is used.
func (s *Store) checksumAlgorithm(location string) types.ChecksumAlgorithm {
	bucket := storage.Host(location)
	// Amazon reserves these suffixes for directory buckets and their access points.
	if s.checksumsWanted.Load() || strings.HasSuffix(bucket, "--x-s3") || strings.HasSuffix(bucket, "--xa-s3") {
		return types.ChecksumAlgorithmCrc32
	}
	return ""
}

// checksum returns either the Content-MD5 of a request's body or the algorithm for the SDK to apply.
func (s *Store) checksum(location string, body []byte) (contentMD5 *string, algorithm types.ChecksumAlgorithm) {
	if algorithm := s.checksumAlgorithm(location); algorithm != "" {
		return nil, algorithm
	}
	sum := md5.Sum(body)
	return new(base64.StdEncoding.EncodeToString(sum[:])), ""
}

// encryptionOf returns the server-side encryption headers that the context's settings ask for. An unknown
// method is an error, because writing without it would let more people read the object.
func encryptionOf(ctx context.Context, location string) (method types.ServerSideEncryption, kmsKey *string, err error) {
	all := storage.FileSettings(ctx).Encryption
	if all == nil {
		return "", nil, nil
	}
	wanted, excepted := all.Buckets[storage.Host(location)]
	if !excepted {
		wanted = all.Default
	}
	if wanted.KMSKey != "" {
		kmsKey = &wanted.KMSKey
	}
	switch wanted.Method {
	case "":
		return "", nil, nil
	case "AES256":
		return types.ServerSideEncryptionAes256, nil, nil
	case "SSE-KMS":
		return types.ServerSideEncryptionAwsKms, kmsKey, nil
	case "DSSE-KMS":
		return types.ServerSideEncryptionAwsKmsDsse, kmsKey, nil
	}
	refused := fault.New(fault.Refused, "cannot write to s3://%s with the encryption %q that Hadoop's configuration names", storage.Host(location), wanted.Method)
	refused.Next = "add -D fs.s3a.bucket." + storage.Host(location) + ".encryption.algorithm=SSE-KMS, or AES256"
	return "", nil, refused
}
