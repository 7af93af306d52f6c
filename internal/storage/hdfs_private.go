package storage

import (
	"context"
	"io/fs"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strconv"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// The library keeps the locations of blocks, and its connection to the NameNode, in private fields.
// This file reaches them, so it holds for the version in go.mod only; the storage tests cover it. The
// other way to the same facts, WebHDFS, needs a second address and a second kind of login.

// expose gives full access to what a private pointer points at.
func expose(pointer reflect.Value) reflect.Value {
	return reflect.NewAt(pointer.Type().Elem(), pointer.UnsafePointer())
}

// listLocated lists a folder, or a file, as Hadoop's listLocatedStatus does. Unlike the library's
// listing, each entry says whether the file is open for writing. The blocks themselves are dropped,
// to bound the memory that a large folder takes.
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

// visibleLength gives the bytes in the blocks of a file that has been read from.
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

// A dataNodeInfo is likewise its DatanodeInfoProto.
type dataNodeInfo interface{ GetLocation() string }

// The getters are reached through fields and interfaces, since looking a method up by its name
// would stop the linker from dropping any unused method in the program.
func idOf(replica reflect.Value) dataNodeID {
	id, _ := replica.Elem().FieldByName("Id").Interface().(dataNodeID)
	return id
}

// blocksOf gives the blocks of a file that has been read from.
func blocksOf(r *hdfs.FileReader) []Block {
	located := reflect.ValueOf(r).Elem().FieldByName("blocks")
	blocks := make([]Block, located.Len())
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

// namesOf leaves out a loopback address that would make a named DataNode seem to be on every machine.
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

// dropDeadReplicas takes the DataNodes that refuse a connection out of the pipeline of a block that
// has no bytes yet, unless all do. The NameNode makes up the missing copies later.
func dropDeadReplicas(ctx context.Context, w *hdfs.FileWriter, byHostName bool) {
	replicas := expose(reflect.ValueOf(w).Elem().FieldByName("blockWriter")).Elem().FieldByName("Block").Elem().FieldByName("Locs")
	live := reflect.MakeSlice(replicas.Type(), 0, replicas.Len())
	for _, replica := range replicas.Seq2() {
		id := idOf(replica)
		host := id.GetIpAddr()
		if byHostName {
			host = id.GetHostName()
		}
		if conn, err := dial(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(id.GetXferPort())))); err == nil {
			_ = conn.Close()
			live = reflect.Append(live, replica)
		}
	}
	if live.Len() > 0 {
		replicas.Set(live)
	}
}
