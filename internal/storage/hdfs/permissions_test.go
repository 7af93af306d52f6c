package hdfs

import (
	"os"
	"reflect"
	"testing"

	"sluice/internal/storage"

	"github.com/colinmarc/hdfs/v2"
)

func TestCopyPermissions(t *testing.T) {
	server := os.Getenv("TESTBED_HDFS")
	if server == "" {
		t.Skip("it needs test/with-storage")
	}
	ctx, store, root := t.Context(), New(), server+"/"+t.Name()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(store.RemoveAll(ctx, root))
	for name, acl := range map[string][]hdfs.AclEntry{
		"plain": nil,
		"acl": {
			{Scope: hdfs.AclAccessScope, Type: hdfs.AclUserEntry, Name: "ann", Permissions: 0o5},
			{Scope: hdfs.AclDefaultScope, Type: hdfs.AclGroupEntry, Name: "audit", Permissions: 0o5},
		},
	} {
		from, to := storage.Join(root, name+"-old"), storage.Join(root, name+"-new")
		check(storage.MkdirAll(ctx, store, from))
		check(storage.MkdirAll(ctx, store, to))
		check(store.do(ctx, "prepare", from, func(c *client, path string) error {
			check(c.Chown(path, "bob", "payroll"))
			check(c.Chmod(path, 0o1710))
			if acl != nil {
				check(c.ModifyAclEntries(path, acl))
			}
			return nil
		}))
		check(store.CopyPermissions(ctx, from, to, storage.ForStaging))
		check(store.CopyPermissions(ctx, from, to, storage.ForResult))
		want, err := call(ctx, store, "stat", from, readPermissions)
		check(err)
		got, err := call(ctx, store, "stat", to, readPermissions)
		check(err)
		if !reflect.DeepEqual(got, want) || got.group != "payroll" || (got.acl == nil) != (acl == nil) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
