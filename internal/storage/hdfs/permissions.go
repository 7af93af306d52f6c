package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"sluice/internal/storage"

	"github.com/colinmarc/hdfs/v2"
)

// aclBit is set in the permissions of a path that has an ACL. It must be checked first, because a NameNode
// with ACLs disabled fails any request for one.
const aclBit = 1 << 12

type permissions struct {
	owner, group string
	mode         uint32
	isFile       bool
	// acl holds the ACL entries other than those for the owner, group and others, which the mode holds.
	acl []hdfs.AclEntry
}

func readPermissions(c *client, path string) (permissions, error) {
	info, err := c.Stat(path)
	if err != nil {
		return permissions{}, err
	}
	status := statusOf(info)
	bits := status.GetPermission().GetPerm()
	found := permissions{owner: status.GetOwner(), group: status.GetGroup(), mode: bits & 0o1777, isFile: !info.IsDir()}
	const hasACLFlag = 1 // Hadoop 3 sets this flag instead of aclBit.
	if bits&aclBit != 0 || status.GetFlags()&hasACLFlag != 0 {
		acl, err := c.GetAclStatus(path)
		if err != nil {
			return found, err
		}
		found.acl = acl.Entries
	}
	return found, nil
}

// fullACL adds the entries for the owner, the group or mask, and others, which SetAcl requires.
func (a permissions) fullACL() []hdfs.AclEntry {
	middle := hdfs.AclGroupEntry
	if slices.ContainsFunc(a.acl, func(entry hdfs.AclEntry) bool { return entry.Scope == hdfs.AclAccessScope }) {
		middle = hdfs.AclMaskEntry
	}
	return append(slices.Clone(a.acl),
		hdfs.AclEntry{Scope: hdfs.AclAccessScope, Type: hdfs.AclUserEntry, Permissions: fs.FileMode(a.mode >> 6 & 0o7)},
		hdfs.AclEntry{Scope: hdfs.AclAccessScope, Type: middle, Permissions: fs.FileMode(a.mode >> 3 & 0o7)},
		hdfs.AclEntry{Scope: hdfs.AclAccessScope, Type: hdfs.AclOtherEntry, Permissions: fs.FileMode(a.mode & 0o7)})
}

func (s *Store) CopyPermissions(ctx context.Context, from, to string, purpose storage.Purpose) error {
	wanted, err := call(ctx, s, "read the permissions of", from, readPermissions)
	if err != nil {
		return err
	}
	return s.do(ctx, "set the permissions of", to, func(c *client, path string) error {
		current, err := readPermissions(c, path)
		if err == nil && wanted.group != current.group {
			err = storage.CheckChgrp(c.Chown(path, "", wanted.group), wanted.group, wanted.mode, wanted.acl != nil)
		}
		if err == nil && current.acl != nil {
			err = c.RemoveAcl(path) // The folder inherited this ACL from its parent.
		}
		if err == nil && wanted.acl != nil {
			err = c.SetAcl(path, wanted.fullACL())
		}
		if err == nil {
			err = c.Chmod(path, fs.FileMode(purpose.Mode(wanted.mode, current.mode, wanted.isFile)))
		}
		if err != nil || purpose != storage.ForResult || wanted.owner == current.owner {
			return err
		}
		if err := c.Chown(path, wanted.owner, ""); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	})
}
