package api

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/fleetmon/fleetmon/internal/creds"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// readOnly lists the methods that a viewer may call. Any other needs an operator,
// so a new method is restricted by default.
var readOnly = []string{
	fleetv1.FleetService_ListSlices_FullMethodName,
	fleetv1.FleetService_ListHosts_FullMethodName,
	fleetv1.FleetService_ListChips_FullMethodName,
	fleetv1.FleetService_ListIncidents_FullMethodName,
	fleetv1.FleetService_ListMetrics_FullMethodName,
	fleetv1.FleetService_Watch_FullMethodName,
	fleetv1.FleetService_ListEvents_FullMethodName,
	fleetv1.FleetService_GetIncident_FullMethodName,
	fleetv1.FleetService_ListRuns_FullMethodName,
	fleetv1.FleetService_GetRun_FullMethodName,
	fleetv1.FleetService_ExplainSlice_FullMethodName,
	fleetv1.FleetService_CheckSlice_FullMethodName,
	fleetv1.FleetService_ListSilences_FullMethodName,
	fleetv1.FleetService_ListCordons_FullMethodName,
	fleetv1.FleetService_ListMembers_FullMethodName,
	fleetv1.FleetService_ListActions_FullMethodName,
	fleetv1.FleetService_WatchScreen_FullMethodName,
	fleetv1.FleetService_ListHolders_FullMethodName,
	fleetv1.FleetService_ListIdle_FullMethodName,
	fleetv1.FleetService_Locate_FullMethodName,
	fleetv1.FleetService_SearchIncidents_FullMethodName,
	fleetv1.FleetService_GetSeries_FullMethodName,
	fleetv1.FleetService_GetUsage_FullMethodName,
	fleetv1.FleetService_GetReliability_FullMethodName,
	healthpb.Health_Check_FullMethodName,
	healthpb.Health_List_FullMethodName,
	healthpb.Health_Watch_FullMethodName,
	reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName,
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
}

// access checks each call against the role in its caller's certificate.
type access struct{ dir *creds.Dir }

// serverOptions adds mutual TLS and roles if there is a credential.
func serverOptions(dir *creds.Dir, options ...grpc.ServerOption) []grpc.ServerOption {
	if dir == nil {
		return options
	}
	return append(options,
		grpc.Creds(credentials.NewTLS(dir.ServerTLS("h2"))),
		grpc.ConnectionTimeout(10*time.Second),
		// This ends the connection of a revoked client, once its calls have been ended.
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: 30 * time.Second}),
		grpc.ChainUnaryInterceptor(access{dir}.unary),
		grpc.ChainStreamInterceptor(access{dir}.stream))
}

// authorize returns the caller's identity, or an error if it may not call the method.
func (a access) authorize(ctx context.Context, method string) (creds.Identity, error) {
	var info credentials.TLSInfo
	if caller, ok := peer.FromContext(ctx); ok {
		info, _ = caller.AuthInfo.(credentials.TLSInfo)
	}
	id, err := a.dir.Peer(&info.State)
	if err != nil {
		return id, status.Error(codes.Unauthenticated, err.Error())
	}
	allowed, needs := id.Role == creds.Operator, "an operator"
	if slices.Contains(readOnly, method) {
		allowed = allowed || id.Role == creds.Viewer || id.Role == creds.Aggregator
		needs = "a viewer or an operator"
	}
	if !allowed {
		return id, status.Errorf(codes.PermissionDenied, "the credential %s has the role %s; this needs %s",
			id.Name, id.Role, needs)
	}
	return id, nil
}

func (a access) unary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	id, err := a.authorize(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	if message, ok := request.(proto.Message); ok {
		setAuthor(message.ProtoReflect(), id.Name)
	}
	return handler(ctx, request)
}

// setAuthor writes the certificate's name into a request's author field, if it has one.
// The name goes before the author that the caller gave, so that clipping a long one cannot remove it.
func setAuthor(request protoreflect.Message, name string) {
	field := request.Descriptor().Fields().ByName("author")
	if field == nil {
		return
	}
	if claimed := request.Get(field).String(); claimed != "" && claimed != name {
		name += " (" + claimed + ")"
	}
	request.Set(field, protoreflect.ValueOfString(name))
}

// stream authorizes a streaming call, and ends it when its credential expires or is revoked.
func (a access) stream(
	server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	id, err := a.authorize(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil && a.dir.CheckValid(id) == nil {
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}()
	err = handler(server, cancelableStream{stream, ctx})
	if invalid := a.dir.CheckValid(id); err != nil && invalid != nil {
		return status.Error(codes.Unauthenticated, invalid.Error())
	}
	return err
}

// cancelableStream is a stream that stops sending when ctx ends.
type cancelableStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s cancelableStream) Context() context.Context { return s.ctx }

func (s cancelableStream) SendMsg(message any) error {
	if err := s.ctx.Err(); err != nil {
		return status.FromContextError(err).Err()
	}
	return s.ServerStream.SendMsg(message)
}
