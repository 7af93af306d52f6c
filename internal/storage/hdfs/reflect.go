package hdfs

import (
	"context"
	"io/fs"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strconv"

	"sluice/internal/storage"
	"sluice/internal/storage/remote"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// The library keeps block locations and its NameNode connection in unexported fields. This file reaches them
// by reflection, so it is tied to the version in go.mod: run make storage-test after an upgrade. The
// alternative, WebHDFS, needs a second address and a second kind of authentication.

// expose makes the target of an unexported pointer field usable through reflection.
func expose(pointer reflect.Value) reflect.Value {
	return reflect.NewAt(pointer.Type().Elem(), pointer.UnsafePointer())
}

// listLocated lists a folder or a file, like Hadoop's listLocatedStatus. Unlike the library's listing, it
// shows whether each file is open for writing. It drops the block lists, to save memory in a large folder.
func listLocated(c *hdfs.Client, path string) ([]*hdfs.FileStatus, error) {
	nameNode, _ := expose(reflect.ValueOf(c).Elem().FieldByName("namenode")).Interface().(interface {
		Execute(method string, request, response proto.Message) error
	})
	var entries []*hdfs.FileStatus
	for after := []byte{}; ; after = entries[len(entries)-1].GetPath() {
		request, response := newMessage("GetListingRequestProto"), newMessage("GetListingResponseProto")
		request.Set(field(request, "src"), protoreflect.ValueOf(path))
		request.Set(field(request, "startAfter"), protoreflect.ValueOf(after))
		request.Set(field(request, "needLocation"), protoreflect.ValueOf(true))
		if err := nameNode.Execute("getListing", request.Interface(), response.Interface()); err != nil {
			return nil, err
		}
		if !response.Has(field(response, "dirList")) {
			return nil, fs.ErrNotExist
		}
		page, _ := response.Get(field(response, "dirList")).Message().Interface().(interface {
			GetPartialListing() []*hdfs.FileStatus
			GetRemainingEntries() uint32
		})
		for _, entry := range page.GetPartialListing() {
			if located := entry.GetLocations(); located != nil {
				located.Blocks = nil
				if located.GetIsLastBlockComplete() {
					located.LastBlock = nil
				}
			}
			entries = append(entries, entry)
		}
		if page.GetRemainingEntries() == 0 || len(page.GetPartialListing()) == 0 {
			return entries, nil
		}
	}
}

func newMessage(name protoreflect.FullName) protoreflect.Message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName("hadoop.hdfs." + name)
	if err != nil {
		panic(err) // The library registers its messages when the program starts.
	}
	return kind.New()
}

func field(message protoreflect.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return message.Descriptor().Fields().ByName(name)
}

// visibleLength returns the total length of a file's blocks. Read must have been called.
func visibleLength(r *hdfs.FileReader) int64 {
	blocks := blocksOf(r)
	if len(blocks) == 0 {
		return 0
	}
	return blocks[len(blocks)-1].End
}

// A dataNodeID is the part of the library's DatanodeIDProto that is needed here.
type dataNodeID interface {
	GetIpAddr() string
	GetHostName() string
	GetXferPort() uint32
}

// A dataNodeInfo is the part of the library's DatanodeInfoProto that is needed here.
type dataNodeInfo interface{ GetLocation() string }

// idOf reaches the getters through a field and an interface. Calling reflect's MethodByName anywhere would
// stop the linker from removing unused methods in the whole program.
func idOf(replica reflect.Value) dataNodeID {
	id, _ := replica.Elem().FieldByName("Id").Interface().(dataNodeID)
	return id
}

// blocksOf returns a file's blocks. Read must have been called.
func blocksOf(r *hdfs.FileReader) []storage.Block {
	located := reflect.ValueOf(r).Elem().FieldByName("blocks")
	blocks := make([]storage.Block, located.Len())
	for i := range blocks {
		fields, block := expose(located.Index(i)).Elem(), &blocks[i]
		block.Start = int64(fields.FieldByName("Offset").Elem().Uint())
		extent, _ := fields.FieldByName("B").Interface().(interface{ GetNumBytes() uint64 })
		block.End = block.Start + int64(extent.GetNumBytes())
		for _, replica := range fields.FieldByName("Locs").Seq2() {
			block.Hosts = appendNew(block.Hosts, namesOf(idOf(replica))...)
			info, _ := replica.Interface().(dataNodeInfo)
			block.Racks = appendNew(block.Racks, info.GetLocation())
		}
	}
	return blocks
}

// namesOf returns a DataNode's host name and address. It omits a loopback address, which would make the
// DataNode look local to every executor.
func namesOf(id dataNodeID) []string {
	if address, err := netip.ParseAddr(id.GetIpAddr()); err == nil && address.IsLoopback() && id.GetHostName() != "localhost" {
		return []string{id.GetHostName()}
	}
	return []string{id.GetHostName(), id.GetIpAddr()}
}

func appendNew(names []string, more ...string) []string {
	for _, name := range more {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// dropDeadReplicas removes unreachable DataNodes from the write pipeline of a block that is still empty,
// unless none is reachable. The NameNode restores the replication later.
func dropDeadReplicas(ctx context.Context, w *hdfs.FileWriter, byHostName bool) {
	replicas := expose(reflect.ValueOf(w).Elem().FieldByName("blockWriter")).Elem().FieldByName("Block").Elem().FieldByName("Locs")
	live := reflect.MakeSlice(replicas.Type(), 0, replicas.Len())
	for _, replica := range replicas.Seq2() {
		id := idOf(replica)
		host := id.GetIpAddr()
		if byHostName {
			host = id.GetHostName()
		}
		if conn, err := remote.Dial(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(id.GetXferPort())))); err == nil {
			_ = conn.Close()
			live = reflect.Append(live, replica)
		}
	}
	if live.Len() > 0 {
		replicas.Set(live)
	}
}
