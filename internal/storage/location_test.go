package storage_test

import (
	"testing"

	"sluice/internal/storage"
)

func TestLocations(t *testing.T) {
	for _, c := range [][2]string{
		{storage.Join("s3://bucket", "a/b"), "s3://bucket/a/b"},
		{storage.Parent("s3://bucket/a"), "s3://bucket/"},
		{storage.Parent("s3://bucket/"), "s3://bucket/"},
		{storage.Join("/a://b", "c"), "/a:/b/c"},
		{storage.Shorten("/a", "/ab/c"), "/ab/c"},
		{storage.Shorten("/", "/ab/c"), "ab/c"},
		{storage.Shorten("", "/ab/c"), "/ab/c"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
