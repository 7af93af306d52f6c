package storage

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Every upload carries a checksum, which a bucket with Object Lock insists on. It is Content-MD5,
// since many servers other than Amazon's refuse the newer kinds. It is CRC32 if the user's settings
// ask for those, and in a directory bucket, which takes no MD5.

// limitChecksums turns off the SDK's own checksums, except where the environment or the profile
// names a setting. It reports whether uploads are to have them.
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

// checksumAlgorithm is empty where MD5 is used.
func (s *s3Store) checksumAlgorithm(location string) types.ChecksumAlgorithm {
	bucket := hostOf(location)
	// Amazon reserves these endings for directory buckets and their access points.
	if s.checksumsWanted.Load() || strings.HasSuffix(bucket, "--x-s3") || strings.HasSuffix(bucket, "--xa-s3") {
		return types.ChecksumAlgorithmCrc32
	}
	return ""
}

// checksum gives either the Content-MD5 of a request's body, or the algorithm for the SDK to apply.
func (s *s3Store) checksum(location string, body []byte) (contentMD5 *string, algorithm types.ChecksumAlgorithm) {
	if algorithm := s.checksumAlgorithm(location); algorithm != "" {
		return nil, algorithm
	}
	sum := md5.Sum(body)
	return new(base64.StdEncoding.EncodeToString(sum[:])), ""
}
