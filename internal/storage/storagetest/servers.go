//go:build storage

package storagetest

import (
	"context"
	"crypto/rand"
	"net/http"
	"os"
	"strings"
	"testing"

	"sluice/internal/storage"
)

func init() { kinds["s3"], kinds["hdfs"] = S3, HDFS }

// S3 is the Kind of the S3 server that test/with-storage starts.
func S3(t *testing.T) Place { return onServer(t, "TESTBED_S3") }

// HDFS is the Kind of the HDFS that test/with-storage starts.
func HDFS(t *testing.T) Place { return onServer(t, "TESTBED_HDFS") }

func setting(t *testing.T, variable string) string {
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("%s is not set; run these tests with make storage-test, or under test/with-storage", variable)
	}
	return value
}

func onServer(t *testing.T, variable string) Place {
	place := placeAt(t, t.Context(), setting(t, variable)+"/"+rand.Text())
	if _, flat := place.Store.(storage.Flat); !flat {
		must(t, place.Store.Mkdir(place.Context, place.Folder))
	}
	t.Cleanup(func() { must(t, place.Store.RemoveAll(context.Background(), place.Folder)) })
	return place
}

// ControlHDFS sends a command, such as "stop/dn1", to the testbed's HDFS and waits for its effect.
func ControlHDFS(t *testing.T, command string) { postToHDFS(t, command, "") }

// FlushHDFS has Hadoop's own client add text to a file, which it creates at first and keeps open.
func FlushHDFS(t *testing.T, location, text string) {
	postToHDFS(t, "flush"+strings.TrimPrefix(location, setting(t, "TESTBED_HDFS")), text)
}

// CloseHDFS closes a file that FlushHDFS wrote.
func CloseHDFS(t *testing.T, location string) {
	ControlHDFS(t, "close"+strings.TrimPrefix(location, setting(t, "TESTBED_HDFS")))
}

func postToHDFS(t *testing.T, command, body string) {
	response, err := http.Post(setting(t, "TESTBED_HDFS_CONTROL")+"/"+command, "", strings.NewReader(body))
	must(t, err)
	must(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", command, response.Status)
	}
}
