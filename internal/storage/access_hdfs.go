package storage

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/colinmarc/hdfs/v2"
)

// hdfsACLBit is set in the permissions of a path with an ACL. A NameNode without ACLs refuses to be asked for one.
const hdfsACLBit = 1 << 12

type hdfsAccess struct {
	owner, group string
	mode         uint32
	// acl holds the entries that the mode does not stand for.
	acl []hdfs.AclEntry
}

func readHDFSAccess(c *hdfsClient, path string) (hdfsAccess, error) {
	info, err := c.Stat(path)
	if err != nil {
		return hdfsAccess{}, err
	}
	status := statusOf(info)
	permissions := status.GetPermission().GetPerm()
	access := hdfsAccess{owner: status.GetOwner(), group: status.GetGroup(), mode: permissions & 0o1777}
	const hasACLFlag = 1 // Hadoop 3 says it here.
	if permissions&hdfsACLBit != 0 || status.GetFlags()&hasACLFlag != 0 {
		acl, err := c.GetAclStatus(path)
		if err != nil {
			return access, err
		}
		access.acl = acl.Entries
	}
	return access, nil
}

// wholeACL adds the entries for the owner, the group or mask, and others, which SetAcl needs too.
func (a hdfsAccess) wholeACL() []hdfs.AclEntry {
	middle := hdfs.AclGroupEntry
	if slices.ContainsFunc(a.acl, func(entry hdfs.AclEntry) bool { return entry.Scope == hdfs.AclAccessScope }) {
		middle = hdfs.AclMaskEntry
	}
	return append(slices.Clone(a.acl),
		hdfs.AclEntry{Scope: hdfs.AclAccessScope, Type: hdfs.AclUserEntry, Permissions: fs.FileMode(a.mode >> 6 & 0o7)},
		hdfs.AclEntry{Scope: hdfs.AclAccessScope, Type: middle, Permissions: fs.FileMode(a.mode >> 3 & 0o7)},
		hdfs.AclEntry{Scope: hdfs.AclAccessScope, Type: hdfs.AclOtherEntry, Permissions: fs.FileMode(a.mode & 0o7)})
}

func (s *hdfsStore) copyAccess(ctx context.Context, from, to string, use AccessUse) error {
	model, err := callHDFS(ctx, s, "read the permissions of", from, readHDFSAccess)
	if err != nil {
		return err
	}
	return s.do(ctx, "set the permissions of", to, func(c *hdfsClient, path string) error {
		current, err := readHDFSAccess(c, path)
		if err == nil && model.group != current.group {
			err = judgeGroupError(c.Chown(path, "", model.group), model.group, model.mode, model.acl != nil)
		}
		if err == nil && current.acl != nil {
			err = c.RemoveAcl(path) // It came from the parent folder.
		}
		if err == nil && model.acl != nil {
			err = c.SetAcl(path, model.wholeACL())
		}
		if err == nil {
			err = c.Chmod(path, fs.FileMode(use.mode(model.mode, current.mode)))
		}
		if err != nil || use != AsResult || model.owner == current.owner {
			return err
		}
		if err := c.Chown(path, model.owner, ""); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	})
}
