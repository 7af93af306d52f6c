package s3

import (
	"context"

	"sluice/internal/storage"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"sluice/internal/fault"
)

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
