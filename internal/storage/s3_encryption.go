package storage

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"sluice/internal/fault"
)

// encryptionOf gives the headers of a request that makes an object, as the context's settings want
// them. To write without the encryption that was asked for would let more people read the object.
func encryptionOf(ctx context.Context, location string) (method types.ServerSideEncryption, kmsKey *string, err error) {
	all := fileSettingsOf(ctx).Encryption
	if all == nil {
		return "", nil, nil
	}
	wanted, excepted := all.Buckets[hostOf(location)]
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
	refused := fault.New(fault.Refused, "cannot write to s3://%s with the encryption %q that Hadoop's configuration names", hostOf(location), wanted.Method)
	refused.Next = "add -D fs.s3a.bucket." + hostOf(location) + ".encryption.algorithm=SSE-KMS, or AES256"
	return "", nil, refused
}
