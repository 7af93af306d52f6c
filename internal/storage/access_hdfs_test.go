package storage

import (
	"os"
	"reflect"
	"testing"

	"github.com/colinmarc/hdfs/v2"
)

func TestHDFSFolderTakesAnothersAccess(t *testing.T) {
	server := os.Getenv("TESTBED_HDFS")
	if server == "" {
		t.Skip("it needs test/with-storage")
	}
	ctx, root := t.Context(), server+"/"+t.Name()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(theHDFS.RemoveAll(ctx, root))
	for name, acl := range map[string][]hdfs.AclEntry{
		"plain": nil,
		"acl": {
			{Scope: hdfs.AclAccessScope, Type: hdfs.AclUserEntry, Name: "ann", Permissions: 0o5},
			{Scope: hdfs.AclDefaultScope, Type: hdfs.AclGroupEntry, Name: "audit", Permissions: 0o5},
		},
	} {
		from, to := Join(root, name+"-old"), Join(root, name+"-new")
		check(MkdirAll(ctx, theHDFS, from))
		check(MkdirAll(ctx, theHDFS, to))
		check(theHDFS.do(ctx, "prepare", from, func(c *hdfsClient, path string) error {
			check(c.Chown(path, "bob", "payroll"))
			check(c.Chmod(path, 0o1710))
			if acl != nil {
				check(c.ModifyAclEntries(path, acl))
			}
			return nil
		}))
		check(CopyAccess(ctx, from, to, AsStaging))
		check(CopyAccess(ctx, from, to, AsResult))
		want, err := callHDFS(ctx, theHDFS, "stat", from, readHDFSAccess)
		check(err)
		got, err := callHDFS(ctx, theHDFS, "stat", to, readHDFSAccess)
		check(err)
		if !reflect.DeepEqual(got, want) || got.group != "payroll" || (got.acl == nil) != (acl == nil) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
