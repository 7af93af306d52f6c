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

func init() { factories["s3"], factories["hdfs"] = S3, HDFS }

// S3 is the Factory for the S3 server that test/with-storage starts.
func S3(t *testing.T) Fixture { return onServer(t, "TESTBED_S3") }

// HDFS is the Factory for the HDFS that test/with-storage starts.
func HDFS(t *testing.T) Fixture { return onServer(t, "TESTBED_HDFS") }

func setting(t *testing.T, variable string) string {
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("%s is not set; run these tests with make storage-test, or under test/with-storage", variable)
	}
	return value
}

func onServer(t *testing.T, variable string) Fixture {
	fixture := fixtureAt(t, t.Context(), setting(t, variable)+"/"+rand.Text())
	if _, isObjectStore := fixture.Store.(storage.ObjectStore); !isObjectStore {
		Must(t, fixture.Store.Mkdir(fixture.Context, fixture.Folder))
	}
	t.Cleanup(func() { Must(t, fixture.Store.RemoveAll(context.Background(), fixture.Folder)) })
	return fixture
}

// ControlHDFS sends a command, such as "stop/dn1", to the testbed's HDFS and waits for its effect.
func ControlHDFS(t *testing.T, command string) { postToHDFS(t, command, "") }

// FlushHDFS makes Hadoop's own client append text to a file and flush it. The first call creates the file,
// which stays open until CloseHDFS.
func FlushHDFS(t *testing.T, location, text string) {
	postToHDFS(t, "flush"+strings.TrimPrefix(location, setting(t, "TESTBED_HDFS")), text)
}

// CloseHDFS closes a file that FlushHDFS wrote.
func CloseHDFS(t *testing.T, location string) {
	ControlHDFS(t, "close"+strings.TrimPrefix(location, setting(t, "TESTBED_HDFS")))
}

func postToHDFS(t *testing.T, command, body string) {
	response, err := http.Post(setting(t, "TESTBED_HDFS_CONTROL")+"/"+command, "", strings.NewReader(body))
	Must(t, err)
	Must(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", command, response.Status)
	}
}
