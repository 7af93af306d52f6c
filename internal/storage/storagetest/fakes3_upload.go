package storagetest

import (
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

type upload struct {
	key, stamp string
	// wantsCRC is set if the upload was created with CRC32 checksums. Every part must then have one.
	wantsCRC bool
	parts    map[int]object
}

type listedPart struct {
	PartNumber, Size int
	ETag             string
	ChecksumCRC32    string `xml:",omitempty"`
}

func (s *FakeS3) createUpload(w http.ResponseWriter, r *http.Request, key string) s3Error {
	id := rand.Text()
	s.uploads[id] = &upload{key, r.Header.Get(stampHeader), r.Header.Get("X-Amz-Checksum-Algorithm") == "CRC32", map[int]object{}}
	return reply(w, "InitiateMultipartUploadResult", struct {
		ID string `xml:"UploadId"`
	}{id})
}

func (s *FakeS3) continueUpload(w http.ResponseWriter, r *http.Request, body []byte) s3Error {
	id := r.URL.Query().Get("uploadId")
	u := s.uploads[id]
	switch {
	case u == nil:
		return s3Error{http.StatusNotFound, "NoSuchUpload"}
	case r.Method == http.MethodDelete:
		delete(s.uploads, id)
		w.WriteHeader(http.StatusNoContent)
		return s3Error{}
	case r.Method == http.MethodPost:
		return s.complete(w, r, id, body)
	case r.Method == http.MethodPut:
		return s.putPart(w, r, u, body)
	}
	var listed struct{ Part []listedPart }
	for _, number := range slices.Sorted(maps.Keys(u.parts)) {
		part := u.parts[number]
		listed.Part = append(listed.Part, listedPart{number, len(part.content), part.etag, part.crc})
	}
	return reply(w, "ListPartsResult", listed)
}

func (s *FakeS3) copySource(r *http.Request) (source object, exists bool) {
	location, _ := url.PathUnescape(r.Header.Get("X-Amz-Copy-Source"))
	source, exists = s.objects[strings.TrimPrefix(location, s.Bucket+"/")]
	return source, exists
}

func (s *FakeS3) putPart(w http.ResponseWriter, r *http.Request, u *upload, body []byte) s3Error {
	number, _ := strconv.Atoi(r.URL.Query().Get("partNumber"))
	if r.Header.Get("X-Amz-Copy-Source") != "" {
		return s.copyPart(w, r, u, number)
	}
	if refused := s.checkBody(r, body); refused.status != 0 {
		return refused
	}
	part := s.newObject(body)
	part.crc = r.Header.Get("X-Amz-Checksum-Crc32")
	if u.wantsCRC && part.crc == "" {
		return invalidRequest
	}
	u.parts[number] = part
	w.Header().Set("ETag", part.etag)
	if part.crc != "" {
		w.Header().Set("X-Amz-Checksum-Crc32", part.crc)
	}
	return s3Error{}
}

func (s *FakeS3) copyPart(w http.ResponseWriter, r *http.Request, u *upload, number int) s3Error {
	source, exists := s.copySource(r)
	var first, last int
	_, err := fmt.Sscanf(r.Header.Get("X-Amz-Copy-Source-Range"), "bytes=%d-%d", &first, &last)
	switch {
	case s.Google:
		return s3Error{http.StatusBadRequest, "NotImplemented"}
	case s.R2 && r.Header.Get("X-Amz-Copy-Source-If-Match") != "":
		return s3Error{http.StatusNotImplemented, "NotImplemented"}
	case !exists:
		return noSuchKey
	case err != nil || last >= len(source.content):
		return invalidRequest
	}
	part := s.newObject(source.content[first : last+1])
	if u.wantsCRC {
		part.crc = crcOf(part.content)
	}
	u.parts[number] = part
	return reply(w, "CopyPartResult", listedPart{ETag: part.etag, ChecksumCRC32: part.crc})
}

func (s *FakeS3) complete(w http.ResponseWriter, r *http.Request, id string, body []byte) s3Error {
	u := s.uploads[id]
	var request struct{ Part []listedPart }
	if xml.Unmarshal(body, &request) != nil {
		return invalidRequest
	}
	if refused := s.checkConditions(r, u.key); refused.status != 0 {
		return refused
	}
	var content []byte
	for i, named := range request.Part {
		part, size := u.parts[named.PartNumber], len(u.parts[1].content)
		unequal := len(part.content) > size || len(part.content) < size && i < len(request.Part)-1
		if named.ETag != part.etag || u.wantsCRC && named.ChecksumCRC32 != part.crc || s.R2 && unequal {
			return s3Error{http.StatusBadRequest, "InvalidPart"}
		}
		content = append(content, part.content...)
	}
	stored := s.newObject(content)
	stored.stamp = u.stamp
	s.objects[u.key] = stored
	delete(s.uploads, id)
	return reply(w, "CompleteMultipartUploadResult", struct{ ETag string }{stored.etag})
}
