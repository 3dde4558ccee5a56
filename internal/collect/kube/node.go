package kube

import "slices"

// Node is the part of a Node object that the agent uses.
type Node struct {
	Metadata struct {
		Name              string            `json:"name"`
		Labels            map[string]string `json:"labels"`
		DeletionTimestamp string            `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable bool    `json:"unschedulable"`
		Taints        []taint `json:"taints"`
	} `json:"spec"`
}

type taint struct {
	Key string `json:"key"`
}

const (
	// The cluster autoscaler sets the first on a node that it finds unneeded, and the second once it removes it.
	scaleDownCandidateTaint = "DeletionCandidateOfClusterAutoscaler"
	scaleDownTaint          = "ToBeDeletedByClusterAutoscaler"

	// GKE sets these when host maintenance begins.
	terminationTaint = "cloud.google.com/impending-node-termination"
	maintenanceLabel = "cloud.google.com/active-node-maintenance"

	// GKE sets this to "drain" before it drains a node for an upgrade or a resize.
	// See GKECurrentOperationLabel in kubernetes/ingress-gce.
	operationLabel = "operation.gke.io/type"
)

// The reasons for a removal. They are our own words, so no text from the server reaches a report.
const (
	removalDeleted   = "its Node has been deleted"
	removalDeleting  = "its Node is being deleted"
	removalScaleDown = "the cluster autoscaler is removing its Node"
	removalDrain     = "GKE is draining its Node for an upgrade or a resize"
)

// Notices are the signs that a node is about to go. The zero value has none.
type Notices struct {
	// Removal says why Kubernetes is removing the node, or is empty.
	Removal string
	// Maintenance says that GKE has begun maintenance that stops the node.
	Maintenance bool
}

func (n *Node) notices() Notices {
	notices := Notices{Maintenance: n.hasTaint(terminationTaint) || n.Metadata.Labels[maintenanceLabel] == "ONGOING"}
	switch {
	case n.Metadata.DeletionTimestamp != "":
		notices.Removal = removalDeleting
	case n.hasTaint(scaleDownTaint):
		notices.Removal = removalScaleDown
	case n.Metadata.Labels[operationLabel] == "drain":
		notices.Removal = removalDrain
	}
	return notices
}

// mayBeRemovedSoon reports whether the node has no notice yet, but is cordoned or a candidate for scale-down.
func (n *Node) mayBeRemovedSoon() bool {
	return n.notices() == Notices{} && (n.Spec.Unschedulable || n.hasTaint(scaleDownCandidateTaint))
}

func (n *Node) hasTaint(key string) bool { return slices.Contains(n.Spec.Taints, taint{key}) }
