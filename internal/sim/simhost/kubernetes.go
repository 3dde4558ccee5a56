package simhost

import (
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"time"
)

// Node is the state of a host's Kubernetes Node, and of the API that serves it. The zero value is a healthy one.
type Node struct {
	// Labels are added to the node's default labels. An empty value removes one.
	Labels map[string]string
	// Taints holds their keys.
	Taints   []string
	Cordoned bool
	// Deleting sets the deletionTimestamp.
	Deleting bool
	// Status, unless 0, is what the API answers instead: 404 for a deleted Node, or 429. RetryAfter is that header.
	Status     int
	RetryAfter string
}

// ServeKubernetes serves the host's Node, under its name, and writes a service account for it.
// Calls counts the requests under "kubernetes".
func (h *Host) ServeKubernetes() (url, creds string, err error) {
	listener, err := h.listen("127.0.0.1:0")
	if err != nil {
		return "", "", err
	}
	server := &httptest.Server{
		Listener: listener,
		Config:   &http.Server{Handler: http.HandlerFunc(h.answerKubernetes), ReadHeaderTimeout: 10 * time.Second},
	}
	server.StartTLS()
	h.closers = append(h.closers, server.Close)
	return server.URL, filepath.Join(h.Root, "account"), h.edit(func(f *files) {
		f.create("account/token", "simulated")
		f.create("account/ca.crt", string(pem.EncodeToMemory(&pem.Block{
			Type: "CERTIFICATE", Bytes: server.Certificate().Raw,
		})))
	})
}

func (h *Host) answerKubernetes(w http.ResponseWriter, r *http.Request) {
	h.count("kubernetes")
	h.mu.Lock()
	node := h.kubeNode
	h.mu.Unlock()
	switch {
	case r.Header.Get("Authorization") != "Bearer simulated":
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method != http.MethodGet || r.URL.Path != "/api/v1/nodes/"+h.Name:
		w.WriteHeader(http.StatusNotFound)
	case node.Status != 0:
		if node.RetryAfter != "" {
			w.Header().Set("Retry-After", node.RetryAfter)
		}
		w.WriteHeader(node.Status)
	default:
		object := h.nodeObject(node)
		if strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
			delete(object, "spec")
		}
		_ = json.NewEncoder(w).Encode(object) // the client may have gone
	}
}

func (h *Host) nodeObject(node Node) map[string]any {
	labels := h.slice.nodeLabels()
	maps.Copy(labels, node.Labels)
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	metadata := map[string]any{"name": h.Name, "labels": labels}
	if node.Deleting {
		metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
	}
	taints := []map[string]string{{"key": "google.com/tpu", "value": "present", "effect": "NoSchedule"}}
	if node.Cordoned {
		taints = append(taints, map[string]string{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
	}
	for _, key := range node.Taints {
		taints = append(taints, map[string]string{"key": key, "effect": "NoSchedule"})
	}
	return map[string]any{
		"metadata": metadata, "spec": map[string]any{"taints": taints, "unschedulable": node.Cordoned},
	}
}

// SetNode replaces the state of the Node. As on GKE, metadata does not follow.
func (h *Host) SetNode(node Node) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kubeNode = node
}

// Relabel sets only the Node's Labels, whose names it takes to be under cloud.google.com/.
func (h *Host) Relabel(labels map[string]string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kubeNode.Labels = map[string]string{}
	for key, value := range labels {
		h.kubeNode.Labels["cloud.google.com/"+key] = value
	}
}
