SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA dbos;
CREATE FUNCTION dbos.enqueue_workflow(workflow_name text, queue_name text, positional_args json[] DEFAULT ARRAY[]::json[], named_args json DEFAULT '{}'::json, class_name text DEFAULT NULL::text, config_name text DEFAULT NULL::text, workflow_id text DEFAULT NULL::text, app_version text DEFAULT NULL::text, timeout_ms bigint DEFAULT NULL::bigint, deadline_epoch_ms bigint DEFAULT NULL::bigint, deduplication_id text DEFAULT NULL::text, priority integer DEFAULT NULL::integer, queue_partition_key text DEFAULT NULL::text, authenticated_user text DEFAULT NULL::text, authenticated_roles text DEFAULT NULL::text, delay_until_epoch_ms bigint DEFAULT NULL::bigint, application_name text DEFAULT NULL::text, object_name text DEFAULT NULL::text, object_id text DEFAULT NULL::text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_workflow_id TEXT;
    v_serialized_inputs TEXT;
    v_owner_xid TEXT;
    v_recovery_attempts INT4 := 0;
    v_priority INT4;
    v_status TEXT;
BEGIN
    -- Validate required parameters
    IF workflow_name IS NULL OR workflow_name = '' THEN
        RAISE EXCEPTION 'Workflow name cannot be null or empty';
    END IF;
    IF queue_name IS NULL OR queue_name = '' THEN
        RAISE EXCEPTION 'Queue name cannot be null or empty';
    END IF;
    IF named_args IS NOT NULL AND jsonb_typeof(named_args::jsonb) != 'object' THEN
        RAISE EXCEPTION 'Named args must be a JSON object';
    END IF;
    IF workflow_id IS NOT NULL AND workflow_id = '' THEN
        RAISE EXCEPTION 'Workflow ID cannot be an empty string if provided.';
    END IF;
    IF delay_until_epoch_ms IS NOT NULL AND delay_until_epoch_ms < 0 THEN
        RAISE EXCEPTION 'delay_until_epoch_ms must be >= 0';
    END IF;
    IF (object_name IS NULL) != (object_id IS NULL) THEN
        RAISE EXCEPTION 'object_name and object_id must be given together';
    END IF;
    IF object_name = '' OR object_id = '' THEN
        RAISE EXCEPTION 'object_name and object_id cannot be empty strings';
    END IF;
    IF object_name IS NOT NULL AND (class_name IS NOT NULL OR config_name IS NOT NULL) THEN
        RAISE EXCEPTION 'object_name and object_id cannot be combined with class_name or config_name';
    END IF;
    v_workflow_id := COALESCE(workflow_id, gen_random_uuid()::TEXT);
    v_owner_xid := gen_random_uuid()::TEXT;
    v_priority := COALESCE(priority, 0);
    v_serialized_inputs := json_build_object(
        'positionalArgs', positional_args,
        'namedArgs', named_args
    )::TEXT;
    v_status := CASE WHEN delay_until_epoch_ms IS NULL THEN 'ENQUEUED' ELSE 'DELAYED' END;
    INSERT INTO "dbos".workflow_status (
        workflow_uuid, status,
        name, class_name, config_name,
        queue_name, deduplication_id, priority, queue_partition_key,
        application_version,
        recovery_attempts,
        workflow_timeout_ms, workflow_deadline_epoch_ms,
        parent_workflow_id, owner_xid, serialization,
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    ) VALUES (
        v_workflow_id, v_status,
        workflow_name, class_name, config_name,
        queue_name, deduplication_id, v_priority, queue_partition_key,
        app_version,
        v_recovery_attempts,
        timeout_ms, deadline_epoch_ms,
        NULL, v_owner_xid, 'portable_json',
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    )
    ON CONFLICT (workflow_uuid)
    DO UPDATE SET
        updated_at = EXCLUDED.updated_at;
    INSERT INTO "dbos".workflow_input (
        workflow_uuid, inputs
    ) VALUES (
        v_workflow_id, v_serialized_inputs
    )
    ON CONFLICT (workflow_uuid) DO NOTHING;
    RETURN v_workflow_id;
EXCEPTION
    WHEN unique_violation THEN
        RAISE EXCEPTION 'DBOS queue duplicated'
            USING DETAIL = format('Workflow %s with queue %s and deduplication ID %s already exists', v_workflow_id, queue_name, deduplication_id),
                ERRCODE = 'unique_violation';
END;
$$;
CREATE FUNCTION dbos.notifications_function() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    payload text := NEW.destination_uuid || '::' || NEW.topic;
BEGIN
    PERFORM pg_notify('dbos_notifications_channel', payload);
    RETURN NEW;
END;
$$;
CREATE FUNCTION dbos.send_message(destination_id text, message json, topic text DEFAULT NULL::text, message_id text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_topic TEXT := COALESCE(topic, '__null__topic__');
    v_message_id TEXT := COALESCE(message_id, gen_random_uuid()::TEXT);
BEGIN
    INSERT INTO "dbos".notifications (
        destination_uuid, topic, message, message_uuid, serialization
    ) VALUES (
        destination_id, v_topic, message, v_message_id, 'portable_json'
    )
    ON CONFLICT (message_uuid) DO NOTHING;
    UPDATE "dbos".workflow_status
    -- Status is tested in SET, not WHERE, so the planner cannot scan idx_workflow_status_suspended.
    SET delay_until_epoch_ms = CASE WHEN status = 'SUSPENDED' THEN 0 ELSE delay_until_epoch_ms END
    WHERE workflow_uuid = destination_id
        AND suspend_key = v_topic;
EXCEPTION
    WHEN foreign_key_violation THEN
        RAISE EXCEPTION 'DBOS non-existent workflow'
            USING DETAIL = format('Destination workflow %s does not exist', destination_id),
                ERRCODE = 'foreign_key_violation';
END;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE dbos.application_versions (
    version_id text NOT NULL,
    version_name text NOT NULL,
    version_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text
);
CREATE TABLE dbos.dbos_migrations (
    version bigint NOT NULL
);
CREATE TABLE dbos.durable_object_state (
    application_name text NOT NULL,
    object_name text NOT NULL,
    object_id text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.event_dispatch_kv (
    service_name text NOT NULL,
    workflow_fn_name text NOT NULL,
    key text NOT NULL,
    value text,
    update_seq numeric(38,0),
    update_time numeric(38,15)
);
CREATE TABLE dbos.external_objects (
    object_key text NOT NULL,
    store_id text NOT NULL,
    workflow_uuid text NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE dbos.notifications (
    message_uuid text DEFAULT gen_random_uuid() NOT NULL,
    destination_uuid text NOT NULL,
    topic text,
    message text NOT NULL,
    created_at_epoch_ms bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    serialization text,
    consumed boolean DEFAULT false NOT NULL,
    consumed_by_function_id integer
);
CREATE TABLE dbos.operation_outputs (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    function_name text DEFAULT ''::text NOT NULL,
    output text,
    error text,
    child_workflow_id text,
    started_at_epoch_ms bigint,
    completed_at_epoch_ms bigint,
    serialization text,
    application_name text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.queues (
    queue_id text DEFAULT (gen_random_uuid())::text NOT NULL,
    name text NOT NULL,
    concurrency integer,
    worker_concurrency integer,
    rate_limit_max integer,
    rate_limit_period_sec double precision,
    priority_enabled boolean DEFAULT false NOT NULL,
    partition_queue boolean DEFAULT false NOT NULL,
    polling_interval_sec double precision DEFAULT 1.0 NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text,
    partition_concurrency integer,
    partition_worker_concurrency integer,
    partition_rate_limit_max integer,
    partition_rate_limit_period_sec double precision
);
CREATE TABLE dbos.streams (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    "offset" integer NOT NULL,
    function_id integer DEFAULT 0 NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events_history (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_input (
    workflow_uuid text NOT NULL,
    inputs text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_output (
    workflow_uuid text NOT NULL,
    output text,
    error text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_schedules (
    schedule_id text NOT NULL,
    schedule_name text NOT NULL,
    workflow_name text NOT NULL,
    workflow_class_name text,
    schedule text NOT NULL,
    status text DEFAULT 'ACTIVE'::text NOT NULL,
    context text NOT NULL,
    last_fired_at text,
    automatic_backfill boolean DEFAULT false NOT NULL,
    cron_timezone text,
    queue_name text,
    application_name text,
    object_name text,
    object_id text,
    queue_partition_key text
);
CREATE TABLE dbos.workflow_status (
    workflow_uuid text NOT NULL,
    status text,
    name text,
    authenticated_user text,
    assumed_role text,
    authenticated_roles text,
    request text,
    output text,
    error text,
    executor_id text,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    application_version text,
    application_id text,
    class_name character varying(255) DEFAULT NULL::character varying,
    config_name character varying(255) DEFAULT NULL::character varying,
    recovery_attempts bigint DEFAULT 0,
    queue_name text,
    workflow_timeout_ms bigint,
    workflow_deadline_epoch_ms bigint,
    inputs text,
    started_at_epoch_ms bigint,
    deduplication_id text,
    priority integer DEFAULT 0 NOT NULL,
    queue_partition_key text,
    forked_from text,
    owner_xid text,
    parent_workflow_id text,
    serialization text,
    delay_until_epoch_ms bigint,
    was_forked_from boolean DEFAULT false NOT NULL,
    rate_limited boolean DEFAULT false NOT NULL,
    completed_at bigint,
    attributes jsonb,
    schedule_name text,
    debounce_deadline_epoch_ms bigint,
    is_debounced boolean DEFAULT false NOT NULL,
    application_name text,
    creator_xid text,
    suspend_key text,
    archive_pending boolean,
    result_waiter_ids text[],
    object_name text,
    object_id text
);
CREATE TABLE public.checkpoint_blobs (
    thread_id text NOT NULL,
    checkpoint_ns text DEFAULT ''::text NOT NULL,
    channel text NOT NULL,
    version text NOT NULL,
    type text NOT NULL,
    blob bytea
);
CREATE TABLE public.checkpoint_migrations (
    v integer NOT NULL
);
CREATE TABLE public.checkpoint_writes (
    thread_id text NOT NULL,
    checkpoint_ns text DEFAULT ''::text NOT NULL,
    checkpoint_id text NOT NULL,
    task_id text NOT NULL,
    idx integer NOT NULL,
    channel text NOT NULL,
    type text,
    blob bytea NOT NULL,
    task_path text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.checkpoints (
    thread_id text NOT NULL,
    checkpoint_ns text DEFAULT ''::text NOT NULL,
    checkpoint_id text NOT NULL,
    parent_checkpoint_id text,
    type text,
    checkpoint jsonb NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL
);
CREATE TABLE public.foureyes_attachments (
    origin text NOT NULL,
    added_at double precision NOT NULL,
    name text NOT NULL,
    digest text NOT NULL,
    description text NOT NULL
);
CREATE TABLE public.foureyes_audit (
    seq bigint NOT NULL,
    entry text NOT NULL,
    hash text NOT NULL
);
CREATE TABLE public.foureyes_cards (
    number bigint NOT NULL,
    channel text NOT NULL,
    ts text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.foureyes_change_index (
    subject bigint NOT NULL,
    at double precision NOT NULL,
    request bigint NOT NULL,
    step integer NOT NULL,
    part integer NOT NULL,
    spelling bigint NOT NULL,
    schema_name text NOT NULL,
    table_name text NOT NULL,
    detail text NOT NULL
);
CREATE TABLE public.foureyes_conversations (
    id text NOT NULL,
    active_at double precision NOT NULL,
    checkpoint text,
    kept_in text,
    interrupt text
);
CREATE TABLE public.foureyes_files (
    digest text NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.foureyes_flags (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.foureyes_home_viewers (
    person text NOT NULL,
    opened_at double precision NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.foureyes_lookups (
    origin text NOT NULL,
    digest text NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE public.foureyes_model_calls (
    person text NOT NULL,
    hour integer NOT NULL,
    calls integer NOT NULL
);
CREATE TABLE public.foureyes_outcomes (
    request bigint NOT NULL,
    step integer NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.foureyes_prompts (
    id bigint NOT NULL,
    origin text NOT NULL,
    call_id text NOT NULL,
    requester text NOT NULL,
    state text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.foureyes_replicas (
    id text NOT NULL,
    seen_at double precision NOT NULL
);
CREATE TABLE public.foureyes_requests (
    id bigint NOT NULL,
    origin text NOT NULL,
    call_id text NOT NULL,
    purpose text NOT NULL,
    status text NOT NULL,
    requester text NOT NULL,
    fingerprint text NOT NULL,
    automatic_rows integer NOT NULL,
    version integer NOT NULL,
    created_at double precision NOT NULL,
    ended_at double precision,
    body text NOT NULL,
    preview text
);
CREATE SEQUENCE public.foureyes_requests_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.foureyes_requests_id_seq OWNED BY public.foureyes_requests.id;
CREATE TABLE public.foureyes_stale_cards (
    number bigint NOT NULL,
    channel text NOT NULL
);
CREATE TABLE public.foureyes_tokens (
    hash text NOT NULL,
    owner text NOT NULL,
    name text NOT NULL,
    made_by text NOT NULL,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.foureyes_unreviewed (
    request bigint NOT NULL
);
CREATE TABLE public.foureyes_version (
    version_num character varying(32) NOT NULL
);
ALTER TABLE ONLY public.foureyes_requests ALTER COLUMN id SET DEFAULT nextval('public.foureyes_requests_id_seq'::regclass);
COPY dbos.application_versions (version_id, version_name, version_timestamp, created_at, application_name) FROM stdin;
bec190b2-cdc0-4afd-b625-2dc3d6e38123	1	1798726337408	1798726337408	foureyes
\.
COPY dbos.dbos_migrations (version) FROM stdin;
142
\.
COPY dbos.durable_object_state (application_name, object_name, object_id, key, value, serialization, updated_at) FROM stdin;
\.
COPY dbos.event_dispatch_kv (service_name, workflow_fn_name, key, value, update_seq, update_time) FROM stdin;
\.
COPY dbos.external_objects (object_key, store_id, workflow_uuid, created_at) FROM stdin;
\.
COPY dbos.notifications (message_uuid, destination_uuid, topic, message, created_at_epoch_ms, serialization, consumed, consumed_by_function_id) FROM stdin;
\.
COPY dbos.operation_outputs (workflow_uuid, function_id, function_name, output, error, child_workflow_id, started_at_epoch_ms, completed_at_epoch_ms, serialization, application_name, retention_timestamp) FROM stdin;
\.
COPY dbos.queues (queue_id, name, concurrency, worker_concurrency, rate_limit_max, rate_limit_period_sec, priority_enabled, partition_queue, polling_interval_sec, created_at, updated_at, application_name, partition_concurrency, partition_worker_concurrency, partition_rate_limit_max, partition_rate_limit_period_sec) FROM stdin;
\.
COPY dbos.streams (workflow_uuid, key, value, "offset", function_id, serialization) FROM stdin;
\.
COPY dbos.workflow_events (workflow_uuid, key, value, serialization) FROM stdin;
\.
COPY dbos.workflow_events_history (workflow_uuid, function_id, key, value, serialization) FROM stdin;
\.
COPY dbos.workflow_input (workflow_uuid, inputs, retention_timestamp) FROM stdin;
1798725600.000000:tidy	{"positionalArgs" : [{"kind": "tidy"}], "namedArgs" : {}}	1798726337567
1798726337.638104.80befb39c24f81f7:command	{"positionalArgs": [{"kind": "message", "place": {"team": "T0PLAYGROUND", "channel": "C0OPS", "thread": "1798726337.879727"}, "asker": {"user": "U0REQUESTER", "channel": "C0OPS", "thread": null, "response_url": null}, "words": {"text": "sql DELETE FROM customers WHERE id = 1", "call": null, "rewind": null, "literal": false, "files": []}, "event": "1798726337.879727:C0OPS", "aside": false, "urgent": false}], "namedArgs": {}}	1798726337712
1798726338.274127:582fea9b:resume	{"positionalArgs" : [{"kind": "resume", "request": 1, "check": null}], "namedArgs" : {}}	1798726338278
1798726338.649077:C0OPS:message	{"positionalArgs" : [{"kind": "message", "place": {"team": "T0PLAYGROUND", "channel": "C0OPS", "thread": "1798726338.649077"}, "asker": {"user": "U0REQUESTER", "channel": "C0OPS", "thread": null, "response_url": null}, "words": {"text": "give the second customer 10", "call": null, "rewind": null, "literal": false, "files": []}, "event": "1798726338.649077:C0OPS", "aside": false, "urgent": false}], "namedArgs" : {}}	1798726338728
1798726339.353199:C0OPS:message	{"positionalArgs" : [{"kind": "message", "place": {"team": "T0PLAYGROUND", "channel": "C0OPS", "thread": "1798726339.353199"}, "asker": {"user": "U0REQUESTER", "channel": "C0OPS", "thread": null, "response_url": null}, "words": {"text": "what is it like outside?", "call": null, "rewind": null, "literal": false, "files": []}, "event": "1798726339.353199:C0OPS", "aside": false, "urgent": false}], "namedArgs" : {}}	1798726339394
1798726339.899784.5457111b067ff078:command	{"positionalArgs": [{"kind": "message", "place": {"team": "T0PLAYGROUND", "channel": "C0OPS", "thread": "1798726340.038712"}, "asker": {"user": "U0REQUESTER", "channel": "C0OPS", "thread": null, "response_url": null}, "words": {"text": "batch UPDATE events SET hits = hits + 1", "call": null, "rewind": null, "literal": false, "files": []}, "event": "1798726340.038712:C0OPS", "aside": false, "urgent": false}], "namedArgs": {}}	1798726339928
1798726340.380534:56e4dabb:resume	{"positionalArgs" : [{"kind": "resume", "request": 4, "check": null}], "namedArgs" : {}}	1798726340387
1798726340.497038:d09f0c0f:stretch	{"positionalArgs" : [{"kind": "stretch", "request": 4, "number": 1}], "namedArgs" : {}}	1798726340506
1798726340.761327:90263192:redraw	{"positionalArgs" : [{"kind": "redraw", "request": 4}], "namedArgs" : {}}	1798726340772
1798726340.779471:c3c89430:stretch	{"positionalArgs" : [{"kind": "stretch", "request": 4, "number": 2}], "namedArgs" : {}}	1798726340794
1798726340.952738:1aebd580:stretch	{"positionalArgs" : [{"kind": "stretch", "request": 4, "number": 3}], "namedArgs" : {}}	1798726340963
1798726340.994953:b102d404:redraw	{"positionalArgs" : [{"kind": "redraw", "request": 4}], "namedArgs" : {}}	1798726341000
1798726340.995097:46ebc0ce:stretch	{"positionalArgs" : [{"kind": "stretch", "request": 4, "number": 4}], "namedArgs" : {}}	1798726341000
1798726340.995230:ba538de0:resume	{"positionalArgs" : [{"kind": "resume", "request": 4, "check": null}], "namedArgs" : {}}	1798726341000
1798726341.155924:6e041849:redraw	{"positionalArgs" : [{"kind": "redraw", "request": 4}], "namedArgs" : {}}	1798726341169
1798726341.156052:b719cea5:resume	{"positionalArgs" : [{"kind": "resume", "request": 4, "check": null}], "namedArgs" : {}}	1798726341170
1798726341.364953.564646b311993a39:command	{"positionalArgs": [{"kind": "message", "place": {"team": "T0PLAYGROUND", "channel": "C0OPS", "thread": "1798726341.425476"}, "asker": {"user": "U0REQUESTER", "channel": "C0OPS", "thread": null, "response_url": null}, "words": {"text": "call change_database database=shop run_at=\\"in 2 hours\\" sql=UPDATE stock SET items = items + 1 WHERE id = 1", "call": null, "rewind": null, "literal": false, "files": []}, "event": "1798726341.425476:C0OPS", "aside": false, "urgent": false}], "namedArgs": {}}	1798726341376
1798726341.564305:93fb9d55:resume	{"positionalArgs" : [{"kind": "resume", "request": 5, "check": null}], "namedArgs" : {}}	1798726341571
1798726341.654419:5345a326:recheck	{"positionalArgs" : [{"kind": "resume", "request": 5, "check": 1}], "namedArgs" : {}}	1798726341657
1798726341.755385.c6f020662b24eeeb:command	{"positionalArgs" : [{"kind": "open", "asker": {"user": "U0REQUESTER", "channel": "C0OPS", "thread": null, "response_url": "http://127.0.0.1:38445/respond/89057bc9c68053449ff6f2ca"}, "words": {"text": "token new ci", "call": null, "rewind": null, "literal": false, "files": []}, "urgent": false}], "namedArgs" : {}}	1798726341766
1798726341.906750:01d9c5cc:resume	{"positionalArgs" : [{"kind": "resume", "request": 6, "check": null}], "namedArgs" : {}}	1798726341908
1798726342.018625.0d0a9bc2fc3f5d4e:command	{"positionalArgs": [{"kind": "message", "place": {"team": "T0PLAYGROUND", "channel": "C0OPS", "thread": "1798726342.099599"}, "asker": {"user": "U0REQUESTER", "channel": "C0OPS", "thread": null, "response_url": null}, "words": {"text": "sql UPDATE stock SET items = items + 3 WHERE id = 3", "call": null, "rewind": null, "literal": false, "files": []}, "event": "1798726342.099599:C0OPS", "aside": false, "urgent": false}], "namedArgs": {}}	1798726342029
1798726342.303002:8bc24d49:review	{"positionalArgs" : [{"kind": "call-reviewers", "request": 7, "revision": 1, "call": 0}], "namedArgs" : {}}	1798726342304
1798726342.303166:fc13d126:resume	{"positionalArgs" : [{"kind": "resume", "request": 7, "check": null}], "namedArgs" : {}}	1798726342305
1798726342.373466:215fa364:review	{"positionalArgs" : [{"kind": "call-reviewers", "request": 7, "revision": 1, "call": 1}], "namedArgs" : {}}	1798726342382
1798726342.509254.53fe5d3fe06d3d69:command	{"positionalArgs": [{"kind": "message", "place": {"team": "T0PLAYGROUND", "channel": "C0OPS", "thread": "1798726342.601570"}, "asker": {"user": "U0REQUESTER", "channel": "C0OPS", "thread": null, "response_url": null}, "words": {"text": "sql SELECT name, balance FROM customers ORDER BY id", "call": null, "rewind": null, "literal": false, "files": []}, "event": "1798726342.601570:C0OPS", "aside": false, "urgent": false}], "namedArgs": {}}	1798726342521
1798726337.879727:queued	{"positionalArgs" : [{"kind": "message", "place": {"team": "T0PLAYGROUND", "channel": "C0OPS", "thread": "1798726337.879727"}, "asker": {"user": "U0REQUESTER", "channel": "C0OPS", "thread": "1798726337.879727", "response_url": null}, "words": {"text": "sql SELECT 'queued' AS job", "call": null, "rewind": null, "literal": false, "files": []}, "event": "1798726337.879727:queued", "aside": false, "urgent": false}], "namedArgs" : {}}	1798726343451
\.
COPY dbos.workflow_output (workflow_uuid, output, error, retention_timestamp) FROM stdin;
1798725600.000000:tidy	null	\N	1798726337828
1798726337.638104.80befb39c24f81f7:command	null	\N	1798726338179
1798726338.274127:582fea9b:resume	null	\N	1798726338630
1798726338.649077:C0OPS:message	null	\N	1798726339341
1798726339.353199:C0OPS:message	null	\N	1798726339877
1798726339.899784.5457111b067ff078:command	null	\N	1798726340327
1798726340.380534:56e4dabb:resume	null	\N	1798726340624
1798726340.497038:d09f0c0f:stretch	null	\N	1798726340797
1798726340.761327:90263192:redraw	null	\N	1798726340920
1798726340.779471:c3c89430:stretch	null	\N	1798726340966
1798726340.994953:b102d404:redraw	null	\N	1798726341160
1798726340.995097:46ebc0ce:stretch	null	\N	1798726341177
1798726340.995230:ba538de0:resume	null	\N	1798726341239
1798726341.155924:6e041849:redraw	null	\N	1798726341316
1798726341.156052:b719cea5:resume	null	\N	1798726341357
1798726341.364953.564646b311993a39:command	null	\N	1798726341532
1798726341.564305:93fb9d55:resume	null	\N	1798726341739
1798726341.755385.c6f020662b24eeeb:command	null	\N	1798726341854
1798726341.906750:01d9c5cc:resume	null	\N	1798726342013
1798726342.018625.0d0a9bc2fc3f5d4e:command	null	\N	1798726342245
1798726342.303002:8bc24d49:review	null	\N	1798726342407
1798726342.303166:fc13d126:resume	null	\N	1798726342499
1798726342.509254.53fe5d3fe06d3d69:command	null	\N	1798726342683
1798726340.952738:1aebd580:stretch	null	\N	1798726343216
\.
COPY dbos.workflow_schedules (schedule_id, schedule_name, workflow_name, workflow_class_name, schedule, status, context, last_fired_at, automatic_backfill, cron_timezone, queue_name, application_name, object_name, object_id, queue_partition_key) FROM stdin;
16eef919-c3bb-4db7-a3ea-8fba06066c9d	retry-cards	on_schedule	\N	* * * * *	ACTIVE	{"kind":"retry-cards"}	\N	f	\N	foureyes	foureyes	\N	\N	retry-cards
1dd87e09-629a-4070-a634-bf3c82f672b9	tidy	on_schedule	\N	0 * * * *	ACTIVE	{"kind":"tidy"}	\N	f	\N	foureyes	foureyes	\N	\N	tidy
\.
COPY dbos.workflow_status (workflow_uuid, status, name, authenticated_user, assumed_role, authenticated_roles, request, output, error, executor_id, created_at, updated_at, application_version, application_id, class_name, config_name, recovery_attempts, queue_name, workflow_timeout_ms, workflow_deadline_epoch_ms, inputs, started_at_epoch_ms, deduplication_id, priority, queue_partition_key, forked_from, owner_xid, parent_workflow_id, serialization, delay_until_epoch_ms, was_forked_from, rate_limited, completed_at, attributes, schedule_name, debounce_deadline_epoch_ms, is_debounced, application_name, creator_xid, suspend_key, archive_pending, result_waiter_ids, object_name, object_id) FROM stdin;
1798725600.000000:tidy	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726337567	1798726337828	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726337642	\N	0	1798725600.000000:tidy	\N	\N	\N	portable_json	\N	f	f	1798726337828	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726337.638104.80befb39c24f81f7:command	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726337711	1798726338179	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726337791	\N	0	T0PLAYGROUND:C0OPS:1798726337.879727	\N	\N	\N	portable_json	\N	f	f	1798726338179	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726338.274127:582fea9b:resume	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726338277	1798726338630	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726338339	\N	0	T0PLAYGROUND:C0OPS:1798726337.879727	\N	\N	\N	portable_json	\N	f	f	1798726338630	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726338.649077:C0OPS:message	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726338728	1798726339341	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726338813	\N	0	T0PLAYGROUND:C0OPS:1798726338.649077	\N	\N	\N	portable_json	\N	f	f	1798726339341	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726339.353199:C0OPS:message	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726339394	1798726339877	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726339463	\N	0	T0PLAYGROUND:C0OPS:1798726339.353199	\N	\N	\N	portable_json	\N	f	f	1798726339877	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726339.899784.5457111b067ff078:command	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726339927	1798726340327	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726339966	\N	0	T0PLAYGROUND:C0OPS:1798726340.038712	\N	\N	\N	portable_json	\N	f	f	1798726340327	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726340.380534:56e4dabb:resume	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726340387	1798726340624	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726340415	\N	0	T0PLAYGROUND:C0OPS:1798726340.038712	\N	\N	\N	portable_json	\N	f	f	1798726340624	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726340.497038:d09f0c0f:stretch	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726340506	1798726340797	1	\N	\N	\N	1	foureyes-long	\N	\N	\N	1798726340551	\N	0	long:4	\N	\N	\N	portable_json	\N	f	f	1798726340797	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726340.761327:90263192:redraw	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726340772	1798726340920	1	\N	\N	\N	1	foureyes-urgent	\N	\N	\N	1798726340804	\N	0	redraw:4	\N	\N	\N	portable_json	\N	f	f	1798726340920	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726340.779471:c3c89430:stretch	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726340793	1798726340966	1	\N	\N	\N	1	foureyes-long	\N	\N	\N	1798726340840	\N	0	long:4	\N	\N	\N	portable_json	\N	f	f	1798726340966	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726340.994953:b102d404:redraw	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726341000	1798726341160	1	\N	\N	\N	1	foureyes-urgent	\N	\N	\N	1798726341035	\N	0	redraw:4	\N	\N	\N	portable_json	\N	f	f	1798726341160	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726340.995097:46ebc0ce:stretch	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726341000	1798726341177	1	\N	\N	\N	1	foureyes-long	\N	\N	\N	1798726341054	\N	0	long:4	\N	\N	\N	portable_json	\N	f	f	1798726341177	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726340.995230:ba538de0:resume	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726341000	1798726341239	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726341046	\N	0	T0PLAYGROUND:C0OPS:1798726340.038712	\N	\N	\N	portable_json	\N	f	f	1798726341239	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726341.155924:6e041849:redraw	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726341169	1798726341316	1	\N	\N	\N	1	foureyes-urgent	\N	\N	\N	1798726341226	\N	0	redraw:4	\N	\N	\N	portable_json	\N	f	f	1798726341316	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726341.156052:b719cea5:resume	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726341170	1798726341357	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726341276	\N	0	T0PLAYGROUND:C0OPS:1798726340.038712	\N	\N	\N	portable_json	\N	f	f	1798726341357	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726341.364953.564646b311993a39:command	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726341375	1798726341532	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726341392	\N	0	T0PLAYGROUND:C0OPS:1798726341.425476	\N	\N	\N	portable_json	\N	f	f	1798726341532	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726341.654419:5345a326:recheck	DELAYED	job	\N	\N	\N	\N	\N	\N	\N	1798726341657	1798726341657	1	\N	\N	\N	0	foureyes	\N	\N	\N	\N	\N	0	T0PLAYGROUND:C0OPS:1798726341.425476	\N	9f40d64c-037f-4460-90c1-e0fa6546f837	\N	portable_json	1798733541481	f	f	\N	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726341.564305:93fb9d55:resume	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726341570	1798726341739	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726341602	\N	0	T0PLAYGROUND:C0OPS:1798726341.425476	\N	\N	\N	portable_json	\N	f	f	1798726341739	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726341.755385.c6f020662b24eeeb:command	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726341765	1798726341854	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726341782	\N	0	1798726341.755385.c6f020662b24eeeb:command	\N	\N	\N	portable_json	\N	f	f	1798726341854	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726341.906750:01d9c5cc:resume	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726341908	1798726342013	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726341926	\N	0	request:6	\N	\N	\N	portable_json	\N	f	f	1798726342013	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726342.018625.0d0a9bc2fc3f5d4e:command	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726342028	1798726342245	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726342053	\N	0	T0PLAYGROUND:C0OPS:1798726342.099599	\N	\N	\N	portable_json	\N	f	f	1798726342245	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726342.373466:215fa364:review	DELAYED	job	\N	\N	\N	\N	\N	\N	\N	1798726342382	1798726342382	1	\N	\N	\N	0	foureyes	\N	\N	\N	\N	\N	0	1798726342.373466:215fa364:review	\N	7bed1e02-0ed4-41f0-8232-706f8aa99e62	\N	portable_json	1798812742374	f	f	\N	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726342.303002:8bc24d49:review	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726342303	1798726342407	1	\N	\N	\N	1	foureyes-urgent	\N	\N	\N	1798726342334	\N	0	1798726342.303002:8bc24d49:review	\N	\N	\N	portable_json	\N	f	f	1798726342407	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726342.303166:fc13d126:resume	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726342305	1798726342499	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726342333	\N	0	T0PLAYGROUND:C0OPS:1798726342.099599	\N	\N	\N	portable_json	\N	f	f	1798726342499	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726342.509254.53fe5d3fe06d3d69:command	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726342520	1798726342683	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798726342555	\N	0	T0PLAYGROUND:C0OPS:1798726342.601570	\N	\N	\N	portable_json	\N	f	f	1798726342683	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726340.952738:1aebd580:stretch	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-91d57066c22c	1798726340962	1798726343216	1	\N	\N	\N	1	foureyes-long	\N	\N	\N	1798726343163	\N	0	long:4	\N	\N	\N	portable_json	1798726341953	f	f	1798726343216	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
1798726337.879727:queued	ENQUEUED	job	\N	\N	\N	\N	\N	\N	\N	1798726343450	1798726343450	1	\N	\N	\N	0	foureyes	\N	\N	\N	\N	\N	0	T0PLAYGROUND:C0OPS:1798726337.879727	\N	cfa42b41-8753-42de-834d-26a15915300a	\N	portable_json	\N	f	f	\N	\N	\N	\N	f	foureyes	\N	\N	\N	\N	\N	\N
\.
COPY public.checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob) FROM stdin;
T0PLAYGROUND:C0OPS:1798726337.879727		memory	00000000000000000000000000000003.0.7888297498410081	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798726337.879727		turn	00000000000000000000000000000006.0.4123128855893471	msgpack	\\xde0013a26964b7313739383732363333372e3837393732373a43304f5053a475736572ab5530524551554553544552a474657874d92673716c2044454c4554452046524f4d20637573746f6d657273205748455245206964203d2031a7636f6d6d616e64c3a77265776f756e64c2a770726976617465c2aa756e73637265656e6564d92673716c2044454c4554452046524f4d20637573746f6d657273205748455245206964203d2031a86d657373616765739382a4726f6c65a475736572a7636f6e74656e74d92673716c2044454c4554452046524f4d20637573746f6d657273205748455245206964203d203183a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964ba63616c6c5f3137393837323633333738373937323743304f5053a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65af6368616e67655f6461746162617365a9617267756d656e7473d9417b226461746162617365223a202273686f70222c202273716c223a202244454c4554452046524f4d20637573746f6d657273205748455245206964203d2031227d83a4726f6c65a4746f6f6cac746f6f6c5f63616c6c5f6964ba63616c6c5f3137393837323633333738373937323743304f5053a7636f6e74656e74d9a744656c65746564203120726f772066726f6d20637573746f6d6572733b20627920636173636164652c2064656c65746564203220726f77732066726f6d206f72646572732e0a5468617420697320646f6e652c20736f20646f206e6f742063616c6c20697420616761696e2e204966206e6f7468696e6720656c7365207761732061736b65642c2074656c6c2074686520706572736f6e20696e20706c61696e20776f7264732ea563616c6c7390a57061757365c0a372616e9183a4746f6f6caf6368616e67655f6461746162617365a76f7574636f6d65a76170706c696564a77265717565737401a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707300a673657269616c02a66661696c6564c2a7736f757263657381a473686f7090a86861735f72656164c2a5636172647390
T0PLAYGROUND:C0OPS:1798726338.649077		memory	00000000000000000000000000000003.0.29138101084828627	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798726338.649077		turn	00000000000000000000000000000006.0.8552121538681526	msgpack	\\xde0013a26964b7313739383732363333382e3634393037373a43304f5053a475736572ab5530524551554553544552a474657874bb6769766520746865207365636f6e6420637573746f6d6572203130a7636f6d6d616e64c2a77265776f756e64c2a770726976617465c2aa756e73637265656e6564c0a86d657373616765739282a4726f6c65a475736572a7636f6e74656e74bb6769766520746865207365636f6e6420637573746f6d657220313083a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964a663616c6c5f31a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65af6368616e67655f6461746162617365a9617267756d656e7473d96e7b226461746162617365223a202273686f70222c202273716c223a202255504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032222c2022726561736f6e223a202261736b656420666f72227da563616c6c739184a26964a663616c6c5f31a46e616d65af6368616e67655f6461746162617365a9617267756d656e747383a86461746162617365a473686f70a373716cd93855504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032a6726561736f6ea961736b656420666f72a6617574686f72ab5530524551554553544552a5706175736585a7707572706f7365a463616c6ca4746f6f6caf6368616e67655f6461746162617365a9617267756d656e747383a86461746162617365a473686f70a373716cd93855504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032a6726561736f6ea961736b656420666f72a6617574686f72ab5530524551554553544552a77265717565737402a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707301a673657269616c01a66661696c6564c2a7736f757263657380a86861735f72656164c2a5636172647390
T0PLAYGROUND:C0OPS:1798726339.353199		memory	00000000000000000000000000000003.0.5142141286009416	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798726339.353199		turn	00000000000000000000000000000006.0.5669789207824082	msgpack	\\xde0013a26964b7313739383732363333392e3335333139393a43304f5053a475736572ab5530524551554553544552a474657874b877686174206973206974206c696b65206f7574736964653fa7636f6d6d616e64c2a77265776f756e64c2a770726976617465c2aa756e73637265656e6564c0a86d657373616765739282a4726f6c65a475736572a7636f6e74656e74b877686174206973206974206c696b65206f7574736964653f83a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964a663616c6c5f32a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65a961736b5f68756d616ea9617267756d656e7473d9317b227175657374696f6e223a2022576869636820636974793f222c202263686f69636573223a205b225061726973225d7da563616c6c739184a26964a663616c6c5f32a46e616d65a961736b5f68756d616ea9617267756d656e747382a87175657374696f6eab576869636820636974793fa763686f6963657391a55061726973a6617574686f72ab5530524551554553544552a5706175736585a7707572706f7365a87175657374696f6ea4746f6f6ca961736b5f68756d616ea9617267756d656e747382a87175657374696f6eab576869636820636974793fa763686f6963657391a55061726973a6617574686f72ab5530524551554553544552a77265717565737403a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707301a673657269616c01a66661696c6564c2a7736f757263657380a86861735f72656164c2a5636172647390
T0PLAYGROUND:C0OPS:1798726340.038712		memory	00000000000000000000000000000003.0.0858460281909984	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798726340.038712		turn	00000000000000000000000000000006.0.3309652743187015	msgpack	\\xde0013a26964b7313739383732363334302e3033383731323a43304f5053a475736572ab5530524551554553544552a474657874d927626174636820555044415445206576656e7473205345542068697473203d2068697473202b2031a7636f6d6d616e64c3a77265776f756e64c2a770726976617465c2aa756e73637265656e6564d927626174636820555044415445206576656e7473205345542068697473203d2068697473202b2031a86d657373616765739382a4726f6c65a475736572a7636f6e74656e74d927626174636820555044415445206576656e7473205345542068697473203d2068697473202b203183a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964ba63616c6c5f3137393837323633343030333837313243304f5053a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65b16368616e67655f696e5f62617463686573a9617267756d656e7473d9407b226461746162617365223a202273686f70222c202273716c223a2022555044415445206576656e7473205345542068697473203d2068697473202b2031227d83a4726f6c65a4746f6f6cac746f6f6c5f63616c6c5f6964ba63616c6c5f3137393837323633343030333837313243304f5053a7636f6e74656e74d9ae5265717565737420342069732072756e6e696e6720696e20746865206261636b67726f756e642e0a4974206973206e6f7420646f6e65207965742c20616e64206e65656473206e6f7468696e67206d6f72652066726f6d20796f752c20736f20646f206e6f742063616c6c20697420616761696e2e2054656c6c2074686520706572736f6e20736f2e20546865792077696c6c20626520746f6c642068657265207768656e20697420656e64732ea563616c6c7390a57061757365c0a372616e9184a4746f6f6cb16368616e67655f696e5f62617463686573a76f7574636f6d65a772756e6e696e67a77265717565737404a76d65737361676502a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707300a673657269616c02a66661696c6564c2a7736f757263657381a473686f7090a86861735f72656164c2a5636172647390
T0PLAYGROUND:C0OPS:1798726341.425476		memory	00000000000000000000000000000003.0.7282586038107687	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798726341.425476		turn	00000000000000000000000000000006.0.08247021964431245	msgpack	\\xde0013a26964b7313739383732363334312e3432353437363a43304f5053a475736572ab5530524551554553544552a474657874d96a63616c6c206368616e67655f64617461626173652064617461626173653d73686f702072756e5f61743d22696e203220686f757273222073716c3d5550444154452073746f636b20534554206974656d73203d206974656d73202b2031205748455245206964203d2031a7636f6d6d616e64c3a77265776f756e64c2a770726976617465c2aa756e73637265656e6564d96a63616c6c206368616e67655f64617461626173652064617461626173653d73686f702072756e5f61743d22696e203220686f757273222073716c3d5550444154452073746f636b20534554206974656d73203d206974656d73202b2031205748455245206964203d2031a86d657373616765739382a4726f6c65a475736572a7636f6e74656e74d96a63616c6c206368616e67655f64617461626173652064617461626173653d73686f702072756e5f61743d22696e203220686f757273222073716c3d5550444154452073746f636b20534554206974656d73203d206974656d73202b2031205748455245206964203d203183a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964ba63616c6c5f3137393837323633343134323534373643304f5053a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65af6368616e67655f6461746162617365a9617267756d656e7473d9667b226461746162617365223a202273686f70222c202272756e5f6174223a2022696e203220686f757273222c202273716c223a20225550444154452073746f636b20534554206974656d73203d206974656d73202b2031205748455245206964203d2031227d83a4726f6c65a4746f6f6cac746f6f6c5f63616c6c5f6964ba63616c6c5f3137393837323633343134323534373643304f5053a7636f6e74656e74d9c952657175657374203520697320617070726f7665642c20616e64207363686564756c656420666f722054687520323032362d31322d33312031363a3132205554432e0a4974206973206e6f7420646f6e65207965742c20616e64206e65656473206e6f7468696e67206d6f72652066726f6d20796f752c20736f20646f206e6f742063616c6c20697420616761696e2e2054656c6c2074686520706572736f6e20736f2e20546865792077696c6c20626520746f6c642068657265207768656e20697420656e64732ea563616c6c7390a57061757365c0a372616e9184a4746f6f6caf6368616e67655f6461746162617365a76f7574636f6d65a97363686564756c6564a77265717565737405a76d65737361676502a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707300a673657269616c02a66661696c6564c2a7736f757263657381a473686f7090a86861735f72656164c2a5636172647390
T0PLAYGROUND:C0OPS:1798726342.099599		memory	00000000000000000000000000000003.0.1693228494607555	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798726342.099599		turn	00000000000000000000000000000006.0.6399184592081143	msgpack	\\xde0013a26964b7313739383732363334322e3039393539393a43304f5053a475736572ab5530524551554553544552a474657874d93373716c205550444154452073746f636b20534554206974656d73203d206974656d73202b2033205748455245206964203d2033a7636f6d6d616e64c3a77265776f756e64c2a770726976617465c2aa756e73637265656e6564d93373716c205550444154452073746f636b20534554206974656d73203d206974656d73202b2033205748455245206964203d2033a86d657373616765739382a4726f6c65a475736572a7636f6e74656e74d93373716c205550444154452073746f636b20534554206974656d73203d206974656d73202b2033205748455245206964203d203383a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964ba63616c6c5f3137393837323633343230393935393943304f5053a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65af6368616e67655f6461746162617365a9617267756d656e7473d94e7b226461746162617365223a202273686f70222c202273716c223a20225550444154452073746f636b20534554206974656d73203d206974656d73202b2033205748455245206964203d2033227d83a4726f6c65a4746f6f6cac746f6f6c5f63616c6c5f6964ba63616c6c5f3137393837323633343230393935393943304f5053a7636f6e74656e74d97955706461746564203120726f7720696e2073746f636b2e0a5468617420697320646f6e652c20736f20646f206e6f742063616c6c20697420616761696e2e204966206e6f7468696e6720656c7365207761732061736b65642c2074656c6c2074686520706572736f6e20696e20706c61696e20776f7264732ea563616c6c7390a57061757365c0a372616e9183a4746f6f6caf6368616e67655f6461746162617365a76f7574636f6d65a76170706c696564a77265717565737407a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707300a673657269616c02a66661696c6564c2a7736f757263657381a473686f7090a86861735f72656164c2a5636172647390
T0PLAYGROUND:C0OPS:1798726342.601570		memory	00000000000000000000000000000003.0.779844572243592	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798726342.601570		turn	00000000000000000000000000000004.0.49771925950397244	msgpack	\\xde0013a26964b7313739383732363334322e3630313537303a43304f5053a475736572ab5530524551554553544552a474657874d93373716c2053454c454354206e616d652c2062616c616e63652046524f4d20637573746f6d657273204f52444552204259206964a7636f6d6d616e64c3a77265776f756e64c2a770726976617465c2aa756e73637265656e6564d93373716c2053454c454354206e616d652c2062616c616e63652046524f4d20637573746f6d657273204f52444552204259206964a86d657373616765739382a4726f6c65a475736572a7636f6e74656e74d93373716c2053454c454354206e616d652c2062616c616e63652046524f4d20637573746f6d657273204f5244455220425920696483a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964ba63616c6c5f3137393837323633343236303135373043304f5053a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65ae71756572795f6461746162617365a9617267756d656e7473d94e7b226461746162617365223a202273686f70222c202273716c223a202253454c454354206e616d652c2062616c616e63652046524f4d20637573746f6d657273204f52444552204259206964227d83a4726f6c65a4746f6f6cac746f6f6c5f63616c6c5f6964ba63616c6c5f3137393837323633343236303135373043304f5053a7636f6e74656e74d9443220726f77732e0a436f6c756d6e733a205b226e616d65222c2262616c616e6365225d0a5b225365636f6e64222c22323030225d0a5b225468697264222c22333030225da563616c6c7390a57061757365c0a372616e9183a4746f6f6cae71756572795f6461746162617365a76f7574636f6d65a472656164a772657175657374c0a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707300a673657269616c01a66661696c6564c2a7736f757263657381a473686f7090a86861735f72656164c2a5636172647390
\.
COPY public.checkpoint_migrations (v) FROM stdin;
0
1
2
3
4
5
6
7
8
9
\.
COPY public.checkpoint_writes (thread_id, checkpoint_ns, checkpoint_id, task_id, idx, channel, type, blob, task_path) FROM stdin;
\.
COPY public.checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata) FROM stdin;
T0PLAYGROUND:C0OPS:1798726337.879727		1f205243-01d5-6fe7-8004-e2dd9180b1b6	\N	\N	{"v": 4, "id": "1f205243-01d5-6fe7-8004-e2dd9180b1b6", "ts": "2026-12-31T14:12:18.609927+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000003.0.7888297498410081"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.8146975148239399"}, "review": {"branch:to:review": "00000000000000000000000000000005.0.4671873417403438"}, "preview": {"branch:to:preview": "00000000000000000000000000000004.0.08692791521212795"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.24910801321355924"}, "__interrupt__": {"turn": "00000000000000000000000000000005.0.4671873417403438", "event": "00000000000000000000000000000003.0.7888297498410081", "memory": "00000000000000000000000000000003.0.7888297498410081", "incoming": "00000000000000000000000000000003.0.7888297498410081", "__start__": "00000000000000000000000000000002.0.8146975148239399", "branch:to:call": "00000000000000000000000000000004.0.08692791521212795", "branch:to:begin": "00000000000000000000000000000003.0.7888297498410081", "branch:to:review": "00000000000000000000000000000005.0.4671873417403438", "branch:to:preview": "00000000000000000000000000000005.0.4671873417403438"}}, "channel_values": {"event": "1798726337.879727:C0OPS", "incoming": null}, "channel_versions": {"turn": "00000000000000000000000000000006.0.4123128855893471", "event": "00000000000000000000000000000003.0.7888297498410081", "memory": "00000000000000000000000000000003.0.7888297498410081", "incoming": "00000000000000000000000000000003.0.7888297498410081", "__start__": "00000000000000000000000000000002.0.8146975148239399", "branch:to:call": "00000000000000000000000000000004.0.08692791521212795", "branch:to:begin": "00000000000000000000000000000003.0.7888297498410081", "branch:to:review": "00000000000000000000000000000006.0.4123128855893471", "branch:to:preview": "00000000000000000000000000000005.0.4671873417403438"}, "updated_channels": ["turn"]}	{"step": 4, "source": "loop", "parents": {}, "channels": "incoming event memory turn"}
T0PLAYGROUND:C0OPS:1798726338.649077		1f205243-0788-6fdb-8004-f025af004520	\N	\N	{"v": 4, "id": "1f205243-0788-6fdb-8004-f025af004520", "ts": "2026-12-31T14:12:19.207542+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000004.0.14209882001238416"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.36831287566273774"}, "model": {"branch:to:model": "00000000000000000000000000000003.0.29138101084828627"}, "preview": {"branch:to:preview": "00000000000000000000000000000005.0.947298040631921"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.48622567503811487"}}, "channel_values": {"event": "1798726338.649077:C0OPS", "incoming": null, "branch:to:review": null}, "channel_versions": {"turn": "00000000000000000000000000000006.0.8552121538681526", "event": "00000000000000000000000000000003.0.29138101084828627", "memory": "00000000000000000000000000000003.0.29138101084828627", "incoming": "00000000000000000000000000000003.0.29138101084828627", "__start__": "00000000000000000000000000000002.0.36831287566273774", "branch:to:call": "00000000000000000000000000000005.0.947298040631921", "branch:to:begin": "00000000000000000000000000000003.0.29138101084828627", "branch:to:model": "00000000000000000000000000000004.0.14209882001238416", "branch:to:review": "00000000000000000000000000000006.0.8552121538681526", "branch:to:preview": "00000000000000000000000000000006.0.8552121538681526"}, "updated_channels": ["branch:to:review", "turn"]}	{"step": 4, "source": "loop", "parents": {}, "channels": "incoming event memory turn branch:to:review"}
T0PLAYGROUND:C0OPS:1798726340.038712		1f205243-14c0-6765-8004-c2461bc56726	\N	\N	{"v": 4, "id": "1f205243-14c0-6765-8004-c2461bc56726", "ts": "2026-12-31T14:12:20.593419+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000003.0.0858460281909984"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.30150521572141054"}, "review": {"branch:to:review": "00000000000000000000000000000005.0.9565068514218316"}, "preview": {"branch:to:preview": "00000000000000000000000000000004.0.580640581955297"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.05220021575788558"}, "__interrupt__": {"turn": "00000000000000000000000000000005.0.9565068514218316", "event": "00000000000000000000000000000003.0.0858460281909984", "memory": "00000000000000000000000000000003.0.0858460281909984", "incoming": "00000000000000000000000000000003.0.0858460281909984", "__start__": "00000000000000000000000000000002.0.30150521572141054", "branch:to:call": "00000000000000000000000000000004.0.580640581955297", "branch:to:begin": "00000000000000000000000000000003.0.0858460281909984", "branch:to:review": "00000000000000000000000000000005.0.9565068514218316", "branch:to:preview": "00000000000000000000000000000005.0.9565068514218316"}}, "channel_values": {"event": "1798726340.038712:C0OPS", "incoming": null}, "channel_versions": {"turn": "00000000000000000000000000000006.0.3309652743187015", "event": "00000000000000000000000000000003.0.0858460281909984", "memory": "00000000000000000000000000000003.0.0858460281909984", "incoming": "00000000000000000000000000000003.0.0858460281909984", "__start__": "00000000000000000000000000000002.0.30150521572141054", "branch:to:call": "00000000000000000000000000000004.0.580640581955297", "branch:to:begin": "00000000000000000000000000000003.0.0858460281909984", "branch:to:review": "00000000000000000000000000000006.0.3309652743187015", "branch:to:preview": "00000000000000000000000000000005.0.9565068514218316"}, "updated_channels": ["turn"]}	{"step": 4, "source": "loop", "parents": {}, "channels": "incoming event memory turn"}
T0PLAYGROUND:C0OPS:1798726339.353199		1f205243-0d02-649d-8004-2116a9ef527a	\N	\N	{"v": 4, "id": "1f205243-0d02-649d-8004-2116a9ef527a", "ts": "2026-12-31T14:12:19.781513+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000004.0.016777086373655714"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.03263483596549066"}, "model": {"branch:to:model": "00000000000000000000000000000003.0.5142141286009416"}, "preview": {"branch:to:preview": "00000000000000000000000000000005.0.7989396773472307"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.9103075871831872"}}, "channel_values": {"event": "1798726339.353199:C0OPS", "incoming": null, "branch:to:review": null}, "channel_versions": {"turn": "00000000000000000000000000000006.0.5669789207824082", "event": "00000000000000000000000000000003.0.5142141286009416", "memory": "00000000000000000000000000000003.0.5142141286009416", "incoming": "00000000000000000000000000000003.0.5142141286009416", "__start__": "00000000000000000000000000000002.0.03263483596549066", "branch:to:call": "00000000000000000000000000000005.0.7989396773472307", "branch:to:begin": "00000000000000000000000000000003.0.5142141286009416", "branch:to:model": "00000000000000000000000000000004.0.016777086373655714", "branch:to:review": "00000000000000000000000000000006.0.5669789207824082", "branch:to:preview": "00000000000000000000000000000006.0.5669789207824082"}, "updated_channels": ["branch:to:review", "turn"]}	{"step": 4, "source": "loop", "parents": {}, "channels": "incoming event memory turn branch:to:review"}
T0PLAYGROUND:C0OPS:1798726341.425476		1f205243-1f7a-677c-8004-a95f67355d4c	\N	\N	{"v": 4, "id": "1f205243-1f7a-677c-8004-a95f67355d4c", "ts": "2026-12-31T14:12:21.718176+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000003.0.7282586038107687"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.07518270313949849"}, "review": {"branch:to:review": "00000000000000000000000000000005.0.04485161376419067"}, "preview": {"branch:to:preview": "00000000000000000000000000000004.0.52780420527072"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.0312395845949619"}, "__interrupt__": {"turn": "00000000000000000000000000000005.0.04485161376419067", "event": "00000000000000000000000000000003.0.7282586038107687", "memory": "00000000000000000000000000000003.0.7282586038107687", "incoming": "00000000000000000000000000000003.0.7282586038107687", "__start__": "00000000000000000000000000000002.0.07518270313949849", "branch:to:call": "00000000000000000000000000000004.0.52780420527072", "branch:to:begin": "00000000000000000000000000000003.0.7282586038107687", "branch:to:review": "00000000000000000000000000000005.0.04485161376419067", "branch:to:preview": "00000000000000000000000000000005.0.04485161376419067"}}, "channel_values": {"event": "1798726341.425476:C0OPS", "incoming": null}, "channel_versions": {"turn": "00000000000000000000000000000006.0.08247021964431245", "event": "00000000000000000000000000000003.0.7282586038107687", "memory": "00000000000000000000000000000003.0.7282586038107687", "incoming": "00000000000000000000000000000003.0.7282586038107687", "__start__": "00000000000000000000000000000002.0.07518270313949849", "branch:to:call": "00000000000000000000000000000004.0.52780420527072", "branch:to:begin": "00000000000000000000000000000003.0.7282586038107687", "branch:to:review": "00000000000000000000000000000006.0.08247021964431245", "branch:to:preview": "00000000000000000000000000000005.0.04485161376419067"}, "updated_channels": ["turn"]}	{"step": 4, "source": "loop", "parents": {}, "channels": "incoming event memory turn"}
T0PLAYGROUND:C0OPS:1798726342.099599		1f205243-26d1-6334-8004-48b19fc1eb38	\N	\N	{"v": 4, "id": "1f205243-26d1-6334-8004-48b19fc1eb38", "ts": "2026-12-31T14:12:22.487707+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000003.0.1693228494607555"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.17298470549113343"}, "review": {"branch:to:review": "00000000000000000000000000000005.0.443314029765038"}, "preview": {"branch:to:preview": "00000000000000000000000000000004.0.48024025322298236"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.11715127842295803"}, "__interrupt__": {"turn": "00000000000000000000000000000005.0.443314029765038", "event": "00000000000000000000000000000003.0.1693228494607555", "memory": "00000000000000000000000000000003.0.1693228494607555", "incoming": "00000000000000000000000000000003.0.1693228494607555", "__start__": "00000000000000000000000000000002.0.17298470549113343", "branch:to:call": "00000000000000000000000000000004.0.48024025322298236", "branch:to:begin": "00000000000000000000000000000003.0.1693228494607555", "branch:to:review": "00000000000000000000000000000005.0.443314029765038", "branch:to:preview": "00000000000000000000000000000005.0.443314029765038"}}, "channel_values": {"event": "1798726342.099599:C0OPS", "incoming": null}, "channel_versions": {"turn": "00000000000000000000000000000006.0.6399184592081143", "event": "00000000000000000000000000000003.0.1693228494607555", "memory": "00000000000000000000000000000003.0.1693228494607555", "incoming": "00000000000000000000000000000003.0.1693228494607555", "__start__": "00000000000000000000000000000002.0.17298470549113343", "branch:to:call": "00000000000000000000000000000004.0.48024025322298236", "branch:to:begin": "00000000000000000000000000000003.0.1693228494607555", "branch:to:review": "00000000000000000000000000000006.0.6399184592081143", "branch:to:preview": "00000000000000000000000000000005.0.443314029765038"}, "updated_channels": ["turn"]}	{"step": 4, "source": "loop", "parents": {}, "channels": "incoming event memory turn"}
T0PLAYGROUND:C0OPS:1798726342.601570		1f205243-2889-6381-8002-57890436cf1e	\N	\N	{"v": 4, "id": "1f205243-2889-6381-8002-57890436cf1e", "ts": "2026-12-31T14:12:22.667946+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000003.0.779844572243592"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.15173030044980484"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.25582661323522093"}}, "channel_values": {"event": "1798726342.601570:C0OPS", "incoming": null}, "channel_versions": {"turn": "00000000000000000000000000000004.0.49771925950397244", "event": "00000000000000000000000000000003.0.779844572243592", "memory": "00000000000000000000000000000003.0.779844572243592", "incoming": "00000000000000000000000000000003.0.779844572243592", "__start__": "00000000000000000000000000000002.0.15173030044980484", "branch:to:call": "00000000000000000000000000000004.0.49771925950397244", "branch:to:begin": "00000000000000000000000000000003.0.779844572243592"}, "updated_channels": ["turn"]}	{"step": 2, "source": "loop", "parents": {}, "channels": "incoming event memory turn"}
\.
COPY public.foureyes_attachments (origin, added_at, name, digest, description) FROM stdin;
\.
COPY public.foureyes_audit (seq, entry, hash) FROM stdin;
1	{"seq": 1, "at": "2026-12-31T14:12:18.044+00:00", "event": "request", "person": "U0REQUESTER", "request": 1, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726337.879727", "purpose": "call", "rules": ["the defaults"], "arguments": {"database": "shop", "sql": "DELETE FROM customers WHERE id = 1", "reason": ""}, "summary": "Delete 1 row from customers; by cascade, delete 2 rows from orders", "statement": "DELETE FROM customers WHERE id = 1", "rows": 3, "exact": true, "author": "U0REQUESTER", "undoes": null, "receipt_key": "029a4ae5539842afb49bbebe029ad8d0-d6215852c94840eb"}	cc96bdedc83cd555717dbec594be7e90068cbcf83e0d929dce523eaff9446877
2	{"seq": 2, "at": "2026-12-31T14:12:18.258+00:00", "event": "vote", "person": "U0APPROVER", "request": 1, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726337.879727", "vote": "approve"}	f9f13fccaeb8fbcdc728639b3be0e34f240f87700ae4a1b8f718ef2f8170e3fd
3	{"seq": 3, "at": "2026-12-31T14:12:18.470+00:00", "event": "outcome", "person": null, "request": 1, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726337.879727", "status": "applied", "approvers": ["U0APPROVER"], "summary": "Deleted 1 row from customers; by cascade, deleted 2 rows from orders."}	d53a1e282cd934559d98ffe8b6f11177770ba3e2e5db69005a0bbc8c3a1e6e02
4	{"seq": 4, "at": "2026-12-31T14:12:19.175+00:00", "event": "request", "person": "U0REQUESTER", "request": 2, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726338.649077", "purpose": "call", "rules": ["the defaults"], "arguments": {"database": "shop", "sql": "UPDATE customers SET balance = balance + 10 WHERE id = 2", "reason": "asked for"}, "summary": "Update 1 row in customers", "statement": "UPDATE customers SET balance = balance + 10 WHERE id = 2", "rows": 1, "exact": true, "author": "U0REQUESTER", "undoes": null, "receipt_key": "6d8d064b403646aeb88b548f4710b7fb-9374e72d9d8b7f57"}	205900a953441a8a9a7f9be2840a8c7f4fff08fceb20c22980dcb8fc9c172637
5	{"seq": 5, "at": "2026-12-31T14:12:19.770+00:00", "event": "request", "person": "U0REQUESTER", "request": 3, "revision": 1, "requester": "U0REQUESTER", "tool": "ask_human", "database": null, "conversation": "T0PLAYGROUND:C0OPS:1798726339.353199", "purpose": "question"}	fd1a1638fc035d920599f164572f995ef292b043475145711b891c96d2dbf397
6	{"seq": 6, "at": "2026-12-31T14:12:20.234+00:00", "event": "request", "person": "U0REQUESTER", "request": 4, "revision": 1, "requester": "U0REQUESTER", "tool": "change_in_batches", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726340.038712", "purpose": "call", "rules": ["the defaults"], "arguments": {"database": "shop", "sql": "UPDATE events SET hits = hits + 1", "reason": ""}, "summary": "Update 5 rows in events, in batches", "statement": "UPDATE events SET hits = hits + 1", "rows": 5, "exact": false, "author": "U0REQUESTER", "undoes": null, "receipt_key": "8d08bf2c647f4a2abcfe9ded448e9249-ef0a3e4cee381d1c"}	4d39a22b0a51e1d68391f52e74b88415fd6930c3b94e19487ecc066c0d5ae7a5
7	{"seq": 7, "at": "2026-12-31T14:12:20.376+00:00", "event": "vote", "person": "U0APPROVER", "request": 4, "revision": 1, "requester": "U0REQUESTER", "tool": "change_in_batches", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726340.038712", "vote": "approve"}	0b121b42cfac520f4a0eb6d832dea42b656a3633e0417cb5cfff0dac716e4d50
8	{"seq": 8, "at": "2026-12-31T14:12:20.992+00:00", "event": "pause", "person": "U0APPROVER", "request": 4, "revision": 1, "requester": "U0REQUESTER", "tool": "change_in_batches", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726340.038712"}	162b903d71410868468b6dd3671dfb6b8436b82dc6abcc7681f9d95e21c178d6
9	{"seq": 9, "at": "2026-12-31T14:12:21.482+00:00", "event": "request", "person": "U0REQUESTER", "request": 5, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726341.425476", "purpose": "call", "rules": ["the defaults"], "arguments": {"database": "shop", "sql": "UPDATE stock SET items = items + 1 WHERE id = 1", "reason": "", "run_at": "in 2 hours"}, "summary": "Update 1 row in stock", "statement": "UPDATE stock SET items = items + 1 WHERE id = 1", "rows": 1, "exact": true, "author": "U0REQUESTER", "undoes": null, "receipt_key": "cdb246efb1db486fa3f40ab5fc50b782-155b60166f58580b"}	8a35f96e0b34f0f55c3aebc800dc1056fd3d0b470c5dfd932b03ff8c1425f189
10	{"seq": 10, "at": "2026-12-31T14:12:21.562+00:00", "event": "vote", "person": "U0APPROVER", "request": 5, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726341.425476", "vote": "approve"}	7c2e41b2b54e4c79c7f87ccb2f23bf6d3856da3e034fc44599ce8ab6ee8852f0
11	{"seq": 11, "at": "2026-12-31T14:12:21.651+00:00", "event": "schedule", "person": null, "request": 5, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726341.425476", "until": "Thu 2026-12-31 16:12 UTC"}	c6326cddc666af176908b2e9467be8d882b45950524bb11d91a2b5a9fba9a539
12	{"seq": 12, "at": "2026-12-31T14:12:21.813+00:00", "event": "token", "person": "U0REQUESTER", "action": "new", "token": "ci", "requester": "U0REQUESTER"}	6e9bf3df188b217be1b3fea22166413699740489ff7b09fea8431871f3944df8
13	{"seq": 13, "at": "2026-12-31T14:12:21.901+00:00", "event": "request", "person": "U0REQUESTER", "request": 6, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "api:U0REQUESTER", "token": "ci", "purpose": "call", "rules": ["the defaults"], "arguments": {"database": "shop", "sql": "UPDATE stock SET items = items + 2 WHERE id = 2", "reason": "A refund"}, "summary": "Update 1 row in stock", "statement": "UPDATE stock SET items = items + 2 WHERE id = 2", "rows": 1, "exact": true, "author": "U0REQUESTER", "undoes": null, "receipt_key": "86f5b8a9f31140f2b0d12d1c96cbed6f-1edb969cc029fb71"}	da0252c76b8766afd799c1b95903195913bbf08086f3381453bb9897752aba96
14	{"seq": 14, "at": "2026-12-31T14:12:22.198+00:00", "event": "request", "person": "U0REQUESTER", "request": 7, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726342.099599", "purpose": "call", "rules": ["the defaults"], "arguments": {"database": "shop", "sql": "UPDATE stock SET items = items + 3 WHERE id = 3", "reason": ""}, "summary": "Update 1 row in stock", "statement": "UPDATE stock SET items = items + 3 WHERE id = 3", "rows": 1, "exact": true, "author": "U0REQUESTER", "undoes": null, "receipt_key": "41ba0dc95f2c4e3d8009a2bcc9b7fa47-055df202c595f38a"}	765dca61957c5e3a5e4f8715467c670ccf564a6c40f18cf8e492ff2acabab1c6
15	{"seq": 15, "at": "2026-12-31T14:12:22.299+00:00", "event": "break_glass", "person": "U0REQUESTER", "request": 7, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726342.099599", "break_glass": true, "reason": "Checkout is down"}	85632cfd3579fd065607390149dacad38a4a69234af0a9c25a56dad621fbaad4
16	{"seq": 16, "at": "2026-12-31T14:12:22.433+00:00", "event": "outcome", "person": null, "request": 7, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726342.099599", "break_glass": true, "status": "applied", "approvers": [], "summary": "Updated 1 row in stock."}	644c60b06847fed306b785bb2fee701d5083cb6cba13fa56c628a8caac53a0b6
17	{"seq": 17, "at": "2026-12-31T14:12:22.643+00:00", "event": "query", "person": "U0REQUESTER", "tool": "query_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798726342.601570", "arguments": {"database": "shop", "sql": "SELECT name, balance FROM customers ORDER BY id"}}	b33d19dd91becba2de331a1de354411ef11323ea6d565f005738e1cb2fdd025b
\.
COPY public.foureyes_cards (number, channel, ts, body) FROM stdin;
1	C0OPS	1798726338.159206	{"announced":["revision/1"]}
2	C0OPS	1798726339.299521	{"announced":["revision/1"]}
3	C0OPS	1798726339.859229	{"announced":["revision/1"]}
4	C0OPS	1798726340.302681	{"announced":["revision/1"]}
5	C0OPS	1798726341.523213	{"announced":["revision/1"]}
6	C0APPROVALS	1798726341.987308	{"announced":["revision/1"]}
6	DU0REQUESTER	1798726341.990023	{"announced":["revision/1"]}
7	C0OPS	1798726342.231567	{"announced":["revision/1"]}
\.
COPY public.foureyes_change_index (subject, at, request, step, part, spelling, schema_name, table_name, detail) FROM stdin;
4007932028440723314	1798726338.470222	1	0	0	0		customers	{"kinds":["delete"]}
-970655865235485581	1798726338.470222	1	0	0	0		customers	{"kinds":["delete"]}
1061222928483540711	1798726338.470222	1	0	1	0		orders	{"kinds":["delete"],"cause":"cascade"}
6604687712412243900	1798726338.470222	1	0	1	0		orders	{"kinds":["delete"],"cause":"cascade"}
6842657755150600753	1798726338.470222	1	0	1	0		orders	{"kinds":["delete"],"cause":"cascade"}
1349901157023374296	1798726340.4938157	4	0	0	0		events	{"kinds":["update"],"expected":true}
7685417712421221177	1798726340.4938157	4	0	0	0		events	{"kinds":["update"],"expected":true}
1349901157023374296	1798726341.1553113	4	0	0	0		events	{"kinds":["update"],"between":[1,2]}
7685417712421221177	1798726341.1553113	4	0	0	0		events	{"kinds":["update"],"between":[1,2]}
-7715895110776331993	1798726342.4334915	7	0	0	0		stock	{"kinds":["update"]}
1192581732000366970	1798726342.4334915	7	0	0	0		stock	{"kinds":["update"]}
\.
COPY public.foureyes_conversations (id, active_at, checkpoint, kept_in, interrupt) FROM stdin;
T0PLAYGROUND:C0OPS:1798726337.879727	1798726338.6144094	1f205243-01d5-6fe7-8004-e2dd9180b1b6	store	\N
T0PLAYGROUND:C0OPS:1798726338.649077	1798726339.2165043	1f205243-0788-6fdb-8004-f025af004520	store	["0da6d557-04e1-30a6-72e6-dcafc5d217ad", [{"id": "ccd17a80afc91796efdfe57836b88b34", "value": {"request": 2}}]]
T0PLAYGROUND:C0OPS:1798726339.353199	1798726339.8027112	1f205243-0d02-649d-8004-2116a9ef527a	store	["7f196c01-85d7-d806-142e-ed3ef8066074", [{"id": "e1c7f556317f470b316f7fdeae8ec5ca", "value": {"request": 3}}]]
T0PLAYGROUND:C0OPS:1798726340.038712	1798726340.59358	1f205243-14c0-6765-8004-c2461bc56726	store	\N
T0PLAYGROUND:C0OPS:1798726341.425476	1798726341.7213717	1f205243-1f7a-677c-8004-a95f67355d4c	store	\N
T0PLAYGROUND:C0OPS:1798726342.099599	1798726342.4891768	1f205243-26d1-6334-8004-48b19fc1eb38	store	\N
T0PLAYGROUND:C0OPS:1798726342.601570	1798726342.6686537	1f205243-2889-6381-8002-57890436cf1e	store	\N
\.
COPY public.foureyes_files (digest, content) FROM stdin;
\.
COPY public.foureyes_flags (name, value) FROM stdin;
cards_drawn_under	f2ebdfca6e3924a8ae2f0308285107b7fd69c04018a2844fe590c22121c3e270
\.
COPY public.foureyes_home_viewers (person, opened_at, body) FROM stdin;
\.
COPY public.foureyes_lookups (origin, digest, at) FROM stdin;
\.
COPY public.foureyes_model_calls (person, hour, calls) FROM stdin;
U0REQUESTER	499646	2
\.
COPY public.foureyes_outcomes (request, step, body) FROM stdin;
1	0	{"summary":"Deleted 1 row from customers; by cascade, deleted 2 rows from orders.","receipt":{"digest":"b4de3208924baea6c16d2f0e5266d4df44a1b8a682634e27a33c68b4fa6bc8f2"},"changes":[{"table":"customers","kind":"delete","rows":[{"key":{"id":"1"},"before":{"id":"1","name":"First","email":"first@secret.example","balance":"100"},"after":{}}],"cascade":false,"by_trigger":false},{"table":"orders","kind":"delete","rows":[{"key":{"id":"10"},"before":{"id":"10","customer_id":"1","note":"one"},"after":{}},{"key":{"id":"11"},"before":{"id":"11","customer_id":"1","note":"two"},"after":{}}],"cascade":true,"by_trigger":false}],"notes":[],"results":[],"no_undo":null,"undone":false,"left_alone":null,"unfinished":null,"written":null}
7	0	{"summary":"Updated 1 row in stock.","receipt":{"digest":"d9371680a20403a80c68c9233c1af261f1b0805e94724118736639884fc7fa1c"},"changes":[{"table":"stock","kind":"update","rows":[{"key":{"id":"3"},"before":{"items":"0"},"after":{"items":"3"}}],"cascade":false,"by_trigger":false}],"notes":[],"results":[],"no_undo":null,"undone":false,"left_alone":null,"unfinished":null,"written":null}
\.
COPY public.foureyes_prompts (id, origin, call_id, requester, state, body) FROM stdin;
3	T0PLAYGROUND:C0OPS:1798726339.353199	1798726339.353199:C0OPS/1	U0REQUESTER	pending	{"key":"d767dfeddd5d4c4cba9c248d02aad990","version":0,"created_at":1798726339.728987,"origin":{"kind":"thread","id":"T0PLAYGROUND:C0OPS:1798726339.353199","channel":"C0OPS","private":false,"token":null},"call_id":"1798726339.353199:C0OPS/1","purpose":"question","tool":"ask_human","requester":"U0REQUESTER","private":false,"arguments":{"question":"Which city?","choices":["Paris"]},"effects":[],"superseded":[],"revision":1,"expires_at":null,"chased":false,"state":"pending","decided_by":null,"answer":"","answered_in":null}
\.
COPY public.foureyes_replicas (id, seen_at) FROM stdin;
\.
COPY public.foureyes_requests (id, origin, call_id, purpose, status, requester, fingerprint, automatic_rows, version, created_at, ended_at, body, preview) FROM stdin;
1	T0PLAYGROUND:C0OPS:1798726337.879727	1798726337.879727:C0OPS/1	call	applied	U0REQUESTER	73c95b8f1da2a02b6404767f6d27e1dd	0	3	1798726338.003997	1798726338.470222	{"key":"029a4ae5539842afb49bbebe029ad8d0","version":3,"created_at":1798726338.003997,"proposal":{"origin":{"kind":"thread","id":"T0PLAYGROUND:C0OPS:1798726337.879727","channel":"C0OPS","private":false,"token":null},"call_id":"1798726337.879727:C0OPS/1","requester":"U0REQUESTER","tool":"change_database","purpose":"call","words":"sql DELETE FROM customers WHERE id = 1","by_model":false,"rewound":false,"undoes":null,"files":[],"digest":""},"status":"applied","audience":"origin","revision":{"number":1,"arguments":{"database":"shop","sql":"DELETE FROM customers WHERE id = 1","reason":""},"author":"U0REQUESTER","edited_by":null,"superseded":[],"asks_again":null,"summary":"Delete 1 row from customers; by cascade, delete 2 rows from orders","facts":{"tool":"change_database","database":"shop","risk":"high","touches":[{"table":"customers","kinds":["delete"],"rows":1},{"table":"orders","kinds":["delete"],"rows":2}],"exact":true,"bounded":false,"is_sql":true,"by_people":false,"parts":[]},"fingerprint":"73c95b8f1da2a02b6404767f6d27e1dd","receipt_key":"029a4ae5539842afb49bbebe029ad8d0-d6215852c94840eb","undoable":true,"reverses":[],"restricted_rows":false,"masked":[],"files":[],"file_notes":[],"repeats":null,"timing":{"written":null,"at":null,"zone":"UTC"},"stages":[],"step_databases":[],"differences":{},"terms":{"requirements":[{"rule":"the defaults","approvers":["U0APPROVER","U0SECOND"],"required":1,"self_approval":false,"break_glass":true}],"expires":null,"denied_by":null,"raised":false,"windows":[]},"not_automatic":null,"automatic_rows":0,"votes":[{"by":"U0APPROVER","at":1798726338.2589319}],"expires_at":null,"chased":false},"amendment":null,"progress":{"decided_at":1798726338.2589319,"decided_by":"U0APPROVER","started_at":1798726338.4097042,"stopped_by":null,"token_revoked_by":null,"steps":{"0":{"summary":"Deleted 1 row from customers; by cascade, deleted 2 rows from orders.","receipt":{"digest":"b4de3208924baea6c16d2f0e5266d4df44a1b8a682634e27a33c68b4fa6bc8f2"},"undoable":true,"no_undo":null,"notes":[],"undone_by":null,"unfinished":false}},"doubt":null,"wait":null,"failed_at":null,"resumed_step":null,"report":null,"paused_by":null,"in_stretches":false,"stretch":0,"in_background":false,"receipts":null,"other_runs":{},"collected":false,"ended_at":1798726338.470222,"outcome":"Deleted 1 row from customers; by cascade, deleted 2 rows from orders.","audit_hash":"d53a1e282cd934559d98ffe8b6f11177770ba3e2e5db69005a0bbc8c3a1e6e02"},"undo":null,"breaks":[]}	{"summary": "Delete 1 row from customers; by cascade, delete 2 rows from orders", "before": {}, "after": {}, "statement": "DELETE FROM customers WHERE id = 1", "database": "shop", "location": "SHOP_FILE", "changes": [{"table": "customers", "kind": "delete", "rows": [{"key": {"id": "1"}, "before": {"id": "1", "name": "First", "email": "first@secret.example", "balance": "100"}, "after": {}}], "cascade": false, "by_trigger": false}, {"table": "orders", "kind": "delete", "rows": [{"key": {"id": "10"}, "before": {"id": "10", "customer_id": "1", "note": "one"}, "after": {}}, {"key": {"id": "11"}, "before": {"id": "11", "customer_id": "1", "note": "two"}, "after": {}}], "cascade": true, "by_trigger": false}], "touches": [{"table": "customers", "kinds": ["delete"], "rows": 1}, {"table": "orders", "kinds": ["delete"], "rows": 2}], "warnings": [], "fires_triggers": false, "inexact": null, "estimate": null, "no_undo": null, "exactly_once": true, "stoppable": false, "plan": {"salt": "f123545c3e3bbe0c4fe8fcda66d9588c", "digests": {"customers": {"id = 1": "bb473929f3b72d9f8bdd3005ef60aca2"}, "orders": {"id = 10": "449fd7075991465e353c8813c4737719", "id = 11": "5e6170a7a913b05bf5db36563e448071"}}, "triggers": [], "cut_offs": {}, "unsure": null, "images_key": "f97cd22419185fb36e97c3c5852cb82fea52fc1f39dadb4f7bef13092a98f540"}, "bound": null, "rehearsable": false, "rehearsed": false, "steps": [], "resumable": false, "sampled": false, "too_large": false}
2	T0PLAYGROUND:C0OPS:1798726338.649077	1798726338.649077:C0OPS/1	call	pending	U0REQUESTER	b60ad4bb962365059055d08df047d39f	0	0	1798726339.0900154	\N	{"key":"6d8d064b403646aeb88b548f4710b7fb","version":0,"created_at":1798726339.0900154,"proposal":{"origin":{"kind":"thread","id":"T0PLAYGROUND:C0OPS:1798726338.649077","channel":"C0OPS","private":false,"token":null},"call_id":"1798726338.649077:C0OPS/1","requester":"U0REQUESTER","tool":"change_database","purpose":"call","words":"give the second customer 10","by_model":true,"rewound":false,"undoes":null,"files":[],"digest":""},"status":"pending","audience":"origin","revision":{"number":1,"arguments":{"database":"shop","sql":"UPDATE customers SET balance = balance + 10 WHERE id = 2","reason":"asked for"},"author":"U0REQUESTER","edited_by":null,"superseded":[],"asks_again":null,"summary":"Update 1 row in customers","facts":{"tool":"change_database","database":"shop","risk":"high","touches":[{"table":"customers","kinds":["update"],"rows":1}],"exact":true,"bounded":false,"is_sql":true,"by_people":false,"parts":[]},"fingerprint":"b60ad4bb962365059055d08df047d39f","receipt_key":"6d8d064b403646aeb88b548f4710b7fb-9374e72d9d8b7f57","undoable":true,"reverses":[],"restricted_rows":false,"masked":[],"files":[],"file_notes":[],"repeats":null,"timing":{"written":null,"at":null,"zone":"UTC"},"stages":[],"step_databases":[],"differences":{},"terms":{"requirements":[{"rule":"the defaults","approvers":["U0APPROVER","U0SECOND"],"required":1,"self_approval":false,"break_glass":true}],"expires":null,"denied_by":null,"raised":false,"windows":[]},"not_automatic":null,"automatic_rows":0,"votes":[],"expires_at":null,"chased":false},"amendment":null,"progress":{"decided_at":null,"decided_by":null,"started_at":null,"stopped_by":null,"token_revoked_by":null,"steps":{},"doubt":null,"wait":null,"failed_at":null,"resumed_step":null,"report":null,"paused_by":null,"in_stretches":false,"stretch":0,"in_background":false,"receipts":null,"other_runs":{},"collected":false,"ended_at":null,"outcome":"","audit_hash":null},"undo":null,"breaks":[]}	{"summary": "Update 1 row in customers", "before": {}, "after": {}, "statement": "UPDATE customers SET balance = balance + 10 WHERE id = 2", "database": "shop", "location": "SHOP_FILE", "changes": [{"table": "customers", "kind": "update", "rows": [{"key": {"id": "2"}, "before": {"balance": "200"}, "after": {"balance": "210"}}], "cascade": false, "by_trigger": false}], "touches": [{"table": "customers", "kinds": ["update"], "rows": 1}], "warnings": [], "fires_triggers": false, "inexact": null, "estimate": null, "no_undo": null, "exactly_once": true, "stoppable": false, "plan": {"salt": "3c48b2fb0ec718f414208c5774ee66df", "digests": {"customers": {"id = 2": "3f44eb69b4c7dba6a44d2e1c1d97acbb"}}, "triggers": [], "cut_offs": {}, "unsure": null, "images_key": "657862788f0ab0ff1dcfb41b26c9e51000a35fc553cee39ae9e4639a44edb699"}, "bound": null, "rehearsable": false, "rehearsed": false, "steps": [], "resumable": false, "sampled": false, "too_large": false}
5	T0PLAYGROUND:C0OPS:1798726341.425476	1798726341.425476:C0OPS/1	call	scheduled	U0REQUESTER	53e10144e036650e5ae75721872ce377	0	2	1798726341.4541218	\N	{"key":"cdb246efb1db486fa3f40ab5fc50b782","version":2,"created_at":1798726341.4541218,"proposal":{"origin":{"kind":"thread","id":"T0PLAYGROUND:C0OPS:1798726341.425476","channel":"C0OPS","private":false,"token":null},"call_id":"1798726341.425476:C0OPS/1","requester":"U0REQUESTER","tool":"change_database","purpose":"call","words":"call change_database database=shop run_at=\\"in 2 hours\\" sql=UPDATE stock SET items = items + 1 WHERE id = 1","by_model":false,"rewound":false,"undoes":null,"files":[],"digest":""},"status":"scheduled","audience":"origin","revision":{"number":1,"arguments":{"database":"shop","sql":"UPDATE stock SET items = items + 1 WHERE id = 1","reason":"","run_at":"in 2 hours"},"author":"U0REQUESTER","edited_by":null,"superseded":[],"asks_again":null,"summary":"Update 1 row in stock","facts":{"tool":"change_database","database":"shop","risk":"high","touches":[{"table":"stock","kinds":["update"],"rows":1}],"exact":true,"bounded":false,"is_sql":true,"by_people":false,"parts":[]},"fingerprint":"53e10144e036650e5ae75721872ce377","receipt_key":"cdb246efb1db486fa3f40ab5fc50b782-155b60166f58580b","undoable":true,"reverses":[],"restricted_rows":false,"masked":[],"files":[],"file_notes":[],"repeats":null,"timing":{"written":"in 2 hours","at":1798733541.4773698,"zone":"UTC"},"stages":[],"step_databases":[],"differences":{},"terms":{"requirements":[{"rule":"the defaults","approvers":["U0APPROVER","U0SECOND"],"required":1,"self_approval":false,"break_glass":true}],"expires":null,"denied_by":null,"raised":false,"windows":[]},"not_automatic":null,"automatic_rows":0,"votes":[{"by":"U0APPROVER","at":1798726341.5629835}],"expires_at":null,"chased":false},"amendment":null,"progress":{"decided_at":1798726341.5629835,"decided_by":"U0APPROVER","started_at":null,"stopped_by":null,"token_revoked_by":null,"steps":{},"doubt":null,"wait":{"until":1798733541.4773698,"number":1},"failed_at":null,"resumed_step":null,"report":null,"paused_by":null,"in_stretches":false,"stretch":0,"in_background":true,"receipts":null,"other_runs":{},"collected":false,"ended_at":null,"outcome":"","audit_hash":"7c2e41b2b54e4c79c7f87ccb2f23bf6d3856da3e034fc44599ce8ab6ee8852f0"},"undo":null,"breaks":[]}	{"summary": "Update 1 row in stock", "before": {}, "after": {}, "statement": "UPDATE stock SET items = items + 1 WHERE id = 1", "database": "shop", "location": "SHOP_FILE", "changes": [{"table": "stock", "kind": "update", "rows": [{"key": {"id": "1"}, "before": {"items": "0"}, "after": {"items": "1"}}], "cascade": false, "by_trigger": false}], "touches": [{"table": "stock", "kinds": ["update"], "rows": 1}], "warnings": [], "fires_triggers": false, "inexact": null, "estimate": null, "no_undo": null, "exactly_once": true, "stoppable": false, "plan": {"salt": "bd5147627cf81a61badbe37758ca12fc", "digests": {"stock": {"id = 1": "021b81c41937a684ccac21d07c3c81d1"}}, "triggers": [], "cut_offs": {}, "unsure": null, "images_key": "07f50c4b4c5d0c8b585634971698dc3e091b5372b85d0b4f979dad8e60356c13"}, "bound": null, "rehearsable": false, "rehearsed": false, "steps": [], "resumable": false, "sampled": false, "too_large": false}
6	api:U0REQUESTER	key:94f9937fd10353a3a209b32498cf502f	call	pending	U0REQUESTER	a517ce2293f1f114d258505861374808	0	0	1798726341.8780124	\N	{"key":"86f5b8a9f31140f2b0d12d1c96cbed6f","version":0,"created_at":1798726341.8780124,"proposal":{"origin":{"kind":"token","id":"api:U0REQUESTER","channel":"api","private":true,"token":"ci"},"call_id":"key:94f9937fd10353a3a209b32498cf502f","requester":"U0REQUESTER","tool":"change_database","purpose":"call","words":"","by_model":false,"rewound":false,"undoes":null,"files":[],"digest":"e96a01ba1af6eb1f9b6fccff99e477fe"},"status":"pending","audience":"approvers","revision":{"number":1,"arguments":{"database":"shop","sql":"UPDATE stock SET items = items + 2 WHERE id = 2","reason":"A refund"},"author":"U0REQUESTER","edited_by":null,"superseded":[],"asks_again":null,"summary":"Update 1 row in stock","facts":{"tool":"change_database","database":"shop","risk":"high","touches":[{"table":"stock","kinds":["update"],"rows":1}],"exact":true,"bounded":false,"is_sql":true,"by_people":false,"parts":[]},"fingerprint":"a517ce2293f1f114d258505861374808","receipt_key":"86f5b8a9f31140f2b0d12d1c96cbed6f-1edb969cc029fb71","undoable":true,"reverses":[],"restricted_rows":false,"masked":[],"files":[],"file_notes":[],"repeats":null,"timing":{"written":null,"at":null,"zone":"UTC"},"stages":[],"step_databases":[],"differences":{},"terms":{"requirements":[{"rule":"the defaults","approvers":["U0APPROVER","U0SECOND"],"required":1,"self_approval":false,"break_glass":true}],"expires":null,"denied_by":null,"raised":false,"windows":[]},"not_automatic":null,"automatic_rows":0,"votes":[],"expires_at":null,"chased":false},"amendment":null,"progress":{"decided_at":null,"decided_by":null,"started_at":null,"stopped_by":null,"token_revoked_by":null,"steps":{},"doubt":null,"wait":null,"failed_at":null,"resumed_step":null,"report":null,"paused_by":null,"in_stretches":false,"stretch":0,"in_background":false,"receipts":null,"other_runs":{},"collected":false,"ended_at":null,"outcome":"","audit_hash":null},"undo":null,"breaks":[]}	{"summary": "Update 1 row in stock", "before": {}, "after": {}, "statement": "UPDATE stock SET items = items + 2 WHERE id = 2", "database": "shop", "location": "SHOP_FILE", "changes": [{"table": "stock", "kind": "update", "rows": [{"key": {"id": "2"}, "before": {"items": "0"}, "after": {"items": "2"}}], "cascade": false, "by_trigger": false}], "touches": [{"table": "stock", "kinds": ["update"], "rows": 1}], "warnings": [], "fires_triggers": false, "inexact": null, "estimate": null, "no_undo": null, "exactly_once": true, "stoppable": false, "plan": {"salt": "cb329aa5cdf6bbf66519f9aedb7bbbe9", "digests": {"stock": {"id = 2": "09b54e23fbaa3d5fe3c26991b6930aa7"}}, "triggers": [], "cut_offs": {}, "unsure": null, "images_key": "dc6ae2b140363d649683c9a28fdae0d7f9e560bc9607a6b9a682b2243b6ecc06"}, "bound": null, "rehearsable": false, "rehearsed": false, "steps": [], "resumable": false, "sampled": false, "too_large": false}
4	T0PLAYGROUND:C0OPS:1798726340.038712	1798726340.038712:C0OPS/1	call	paused	U0REQUESTER	e3abc7a7264b7b172a774c5e639f65a8	0	6	1798726340.150373	\N	{"key":"8d08bf2c647f4a2abcfe9ded448e9249","version":6,"created_at":1798726340.150373,"proposal":{"origin":{"kind":"thread","id":"T0PLAYGROUND:C0OPS:1798726340.038712","channel":"C0OPS","private":false,"token":null},"call_id":"1798726340.038712:C0OPS/1","requester":"U0REQUESTER","tool":"change_in_batches","purpose":"call","words":"batch UPDATE events SET hits = hits + 1","by_model":false,"rewound":false,"undoes":null,"files":[],"digest":""},"status":"paused","audience":"origin","revision":{"number":1,"arguments":{"database":"shop","sql":"UPDATE events SET hits = hits + 1","reason":""},"author":"U0REQUESTER","edited_by":null,"superseded":[],"asks_again":null,"summary":"Update 5 rows in events, in batches","facts":{"tool":"change_in_batches","database":"shop","risk":"high","touches":[{"table":"events","kinds":["update"],"rows":5}],"exact":false,"bounded":true,"is_sql":true,"by_people":true,"parts":[]},"fingerprint":"e3abc7a7264b7b172a774c5e639f65a8","receipt_key":"8d08bf2c647f4a2abcfe9ded448e9249-ef0a3e4cee381d1c","undoable":true,"reverses":[],"restricted_rows":false,"masked":[],"files":[],"file_notes":[],"repeats":null,"timing":{"written":null,"at":null,"zone":"UTC"},"stages":[],"step_databases":[],"differences":{},"terms":{"requirements":[{"rule":"the defaults","approvers":["U0APPROVER","U0SECOND"],"required":1,"self_approval":false,"break_glass":true}],"expires":null,"denied_by":null,"raised":false,"windows":[]},"not_automatic":"it has no exact preview","automatic_rows":0,"votes":[{"by":"U0APPROVER","at":1798726340.376129}],"expires_at":null,"chased":false},"amendment":null,"progress":{"decided_at":1798726340.376129,"decided_by":"U0APPROVER","started_at":1798726340.4866426,"stopped_by":null,"token_revoked_by":null,"steps":{"0":{"summary":"Updated 2 rows in events, in batches. That is 2 of the 5 rows on its card.","receipt":{},"undoable":true,"no_undo":null,"notes":[],"undone_by":null,"unfinished":true}},"doubt":null,"wait":null,"failed_at":null,"resumed_step":null,"report":{"progress":{"text":"","done":2,"total":5,"unit":"rows"},"at":1798726341.1553113,"rate":null},"paused_by":"U0APPROVER","in_stretches":false,"stretch":5,"in_background":true,"receipts":null,"other_runs":{},"collected":false,"ended_at":null,"outcome":"","audit_hash":"0b121b42cfac520f4a0eb6d832dea42b656a3633e0417cb5cfff0dac716e4d50"},"undo":null,"breaks":[]}	{"summary": "Update 5 rows in events, in batches", "before": {}, "after": {}, "statement": "UPDATE events SET hits = hits + 1", "database": "shop", "location": "SHOP_FILE", "changes": [{"table": "events", "kind": "update", "rows": [{"key": {"id": "1"}, "before": {"hits": "0"}, "after": {"hits": "1"}}, {"key": {"id": "2"}, "before": {"hits": "0"}, "after": {"hits": "1"}}, {"key": {"id": "3"}, "before": {"hits": "0"}, "after": {"hits": "1"}}, {"key": {"id": "4"}, "before": {"hits": "0"}, "after": {"hits": "1"}}, {"key": {"id": "5"}, "before": {"hits": "0"}, "after": {"hits": "1"}}], "cascade": false, "by_trigger": false}], "touches": [{"table": "events", "kinds": ["update"], "rows": 5}], "warnings": ["The UPDATE has no WHERE, so it applies to every row of events."], "fires_triggers": false, "inexact": "It is not atomic: each batch commits by itself, and stays if a later one fails or is stopped. It covers events from id = 1 to id = 5. Undo will keep about 0.5 kB in shop.", "estimate": null, "no_undo": null, "exactly_once": true, "stoppable": true, "plan": {"batches": {"times": {}, "parts": [{"table": ["", "events"], "event": "update", "cascade": false, "columns": {"id": "INTEGER", "hits": "INTEGER"}, "key": ["id"], "encrypted": []}], "triggers": [], "keeps_images": true, "counts": [5], "first": "v2:8R/+Gik1/ul25LRP7hBjqghkjgahmjk54AFCk/Wv2HtM4Sej5uek8kr0", "last": "v2:TPudiD1P40TZ/fYVznQFrHHqbd+ctHee++JS8bHwcGYwbJtYXwZzBbTi", "widened": false, "secret": "6b3ad5fab54291d022a2ea7b8612b302096df1685f6e4d2b828ed0e51b6b5d8a", "salt": null}}, "bound": 5, "rehearsable": false, "rehearsed": false, "steps": [], "resumable": true, "sampled": true, "too_large": false}
7	T0PLAYGROUND:C0OPS:1798726342.099599	1798726342.099599:C0OPS/1	call	applied	U0REQUESTER	3eea265048a16598be302ef787e651f2	0	3	1798726342.1667824	1798726342.4334915	{"key":"41ba0dc95f2c4e3d8009a2bcc9b7fa47","version":3,"created_at":1798726342.1667824,"proposal":{"origin":{"kind":"thread","id":"T0PLAYGROUND:C0OPS:1798726342.099599","channel":"C0OPS","private":false,"token":null},"call_id":"1798726342.099599:C0OPS/1","requester":"U0REQUESTER","tool":"change_database","purpose":"call","words":"sql UPDATE stock SET items = items + 3 WHERE id = 3","by_model":false,"rewound":false,"undoes":null,"files":[],"digest":""},"status":"applied","audience":"origin","revision":{"number":1,"arguments":{"database":"shop","sql":"UPDATE stock SET items = items + 3 WHERE id = 3","reason":""},"author":"U0REQUESTER","edited_by":null,"superseded":[],"asks_again":null,"summary":"Update 1 row in stock","facts":{"tool":"change_database","database":"shop","risk":"high","touches":[{"table":"stock","kinds":["update"],"rows":1}],"exact":true,"bounded":false,"is_sql":true,"by_people":false,"parts":[]},"fingerprint":"3eea265048a16598be302ef787e651f2","receipt_key":"41ba0dc95f2c4e3d8009a2bcc9b7fa47-055df202c595f38a","undoable":true,"reverses":[],"restricted_rows":false,"masked":[],"files":[],"file_notes":[],"repeats":null,"timing":{"written":null,"at":null,"zone":"UTC"},"stages":[],"step_databases":[],"differences":{},"terms":{"requirements":[{"rule":"the defaults","approvers":["U0APPROVER","U0SECOND"],"required":1,"self_approval":false,"break_glass":true}],"expires":null,"denied_by":null,"raised":false,"windows":[]},"not_automatic":null,"automatic_rows":0,"votes":[],"expires_at":null,"chased":false},"amendment":null,"progress":{"decided_at":1798726342.2993505,"decided_by":"U0REQUESTER","started_at":1798726342.414481,"stopped_by":null,"token_revoked_by":null,"steps":{"0":{"summary":"Updated 1 row in stock.","receipt":{"digest":"d9371680a20403a80c68c9233c1af261f1b0805e94724118736639884fc7fa1c"},"undoable":true,"no_undo":null,"notes":[],"undone_by":null,"unfinished":false}},"doubt":null,"wait":null,"failed_at":null,"resumed_step":null,"report":null,"paused_by":null,"in_stretches":false,"stretch":0,"in_background":false,"receipts":null,"other_runs":{},"collected":false,"ended_at":1798726342.4334915,"outcome":"Updated 1 row in stock.","audit_hash":"644c60b06847fed306b785bb2fee701d5083cb6cba13fa56c628a8caac53a0b6"},"undo":null,"breaks":[{"revision":1,"at":1798726342.2993505,"reason":"Checkout is down","calls":1,"reviewed_by":null,"reviewed_at":null}]}	{"summary": "Update 1 row in stock", "before": {}, "after": {}, "statement": "UPDATE stock SET items = items + 3 WHERE id = 3", "database": "shop", "location": "SHOP_FILE", "changes": [{"table": "stock", "kind": "update", "rows": [{"key": {"id": "3"}, "before": {"items": "0"}, "after": {"items": "3"}}], "cascade": false, "by_trigger": false}], "touches": [{"table": "stock", "kinds": ["update"], "rows": 1}], "warnings": [], "fires_triggers": false, "inexact": null, "estimate": null, "no_undo": null, "exactly_once": true, "stoppable": false, "plan": {"salt": "93ee6bfa87fd1e9a7d53ef6f405e7afb", "digests": {"stock": {"id = 3": "10153af67475ae4484ad98001eefe73e"}}, "triggers": [], "cut_offs": {}, "unsure": null, "images_key": "f8629e2e02023982436a1cd572df255c395ad53c94b626f69ba251b19daa49b8"}, "bound": null, "rehearsable": false, "rehearsed": false, "steps": [], "resumable": false, "sampled": false, "too_large": false}
\.
COPY public.foureyes_stale_cards (number, channel) FROM stdin;
\.
COPY public.foureyes_tokens (hash, owner, name, made_by, created_at, expires_at) FROM stdin;
e1b2d8536df488c098117a1e5b0141944a61c63919704455173223ab7b36cb12	U0REQUESTER	ci	1798726341.755385.c6f020662b24eeeb:command	1798726341.813782	1806502341.813782
\.
COPY public.foureyes_unreviewed (request) FROM stdin;
7
\.
COPY public.foureyes_version (version_num) FROM stdin;
0006
\.
SELECT pg_catalog.setval('public.foureyes_requests_id_seq', 1, false);
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_pkey PRIMARY KEY (version_id);
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_version_name_key UNIQUE (version_name);
ALTER TABLE ONLY dbos.dbos_migrations
    ADD CONSTRAINT dbos_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY dbos.durable_object_state
    ADD CONSTRAINT durable_object_state_pkey PRIMARY KEY (application_name, object_name, object_id, key);
ALTER TABLE ONLY dbos.event_dispatch_kv
    ADD CONSTRAINT event_dispatch_kv_pkey PRIMARY KEY (service_name, workflow_fn_name, key);
ALTER TABLE ONLY dbos.external_objects
    ADD CONSTRAINT external_objects_pkey PRIMARY KEY (store_id, object_key);
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (message_uuid);
ALTER TABLE ONLY dbos.operation_outputs
    ADD CONSTRAINT operation_outputs_pkey PRIMARY KEY (workflow_uuid, function_id);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_name_key UNIQUE (name);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (queue_id);
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (workflow_uuid, key, "offset");
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_pkey PRIMARY KEY (workflow_uuid, function_id, key);
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_pkey PRIMARY KEY (workflow_uuid, key);
ALTER TABLE ONLY dbos.workflow_input
    ADD CONSTRAINT workflow_input_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_output
    ADD CONSTRAINT workflow_output_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_pkey PRIMARY KEY (schedule_id);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_schedule_name_key UNIQUE (schedule_name);
ALTER TABLE ONLY dbos.workflow_status
    ADD CONSTRAINT workflow_status_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY public.checkpoint_blobs
    ADD CONSTRAINT checkpoint_blobs_pkey PRIMARY KEY (thread_id, checkpoint_ns, channel, version);
ALTER TABLE ONLY public.checkpoint_migrations
    ADD CONSTRAINT checkpoint_migrations_pkey PRIMARY KEY (v);
ALTER TABLE ONLY public.checkpoint_writes
    ADD CONSTRAINT checkpoint_writes_pkey PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx);
ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id);
ALTER TABLE ONLY public.foureyes_attachments
    ADD CONSTRAINT foureyes_attachments_pkey PRIMARY KEY (origin, added_at, name);
ALTER TABLE ONLY public.foureyes_audit
    ADD CONSTRAINT foureyes_audit_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.foureyes_cards
    ADD CONSTRAINT foureyes_cards_pkey PRIMARY KEY (number, channel, ts);
ALTER TABLE ONLY public.foureyes_change_index
    ADD CONSTRAINT foureyes_change_index_pkey PRIMARY KEY (subject, at, request, step, part, spelling);
ALTER TABLE ONLY public.foureyes_conversations
    ADD CONSTRAINT foureyes_conversations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.foureyes_files
    ADD CONSTRAINT foureyes_files_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.foureyes_flags
    ADD CONSTRAINT foureyes_flags_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.foureyes_home_viewers
    ADD CONSTRAINT foureyes_home_viewers_pkey PRIMARY KEY (person);
ALTER TABLE ONLY public.foureyes_lookups
    ADD CONSTRAINT foureyes_lookups_pkey PRIMARY KEY (origin, digest);
ALTER TABLE ONLY public.foureyes_model_calls
    ADD CONSTRAINT foureyes_model_calls_pkey PRIMARY KEY (person);
ALTER TABLE ONLY public.foureyes_outcomes
    ADD CONSTRAINT foureyes_outcomes_pkey PRIMARY KEY (request, step);
ALTER TABLE ONLY public.foureyes_prompts
    ADD CONSTRAINT foureyes_prompts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.foureyes_replicas
    ADD CONSTRAINT foureyes_replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.foureyes_requests
    ADD CONSTRAINT foureyes_requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.foureyes_stale_cards
    ADD CONSTRAINT foureyes_stale_cards_pkey PRIMARY KEY (number, channel);
ALTER TABLE ONLY public.foureyes_tokens
    ADD CONSTRAINT foureyes_tokens_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.foureyes_unreviewed
    ADD CONSTRAINT foureyes_unreviewed_pkey PRIMARY KEY (request);
ALTER TABLE ONLY public.foureyes_version
    ADD CONSTRAINT foureyes_version_pkc PRIMARY KEY (version_num);
CREATE INDEX idx_application_versions_owner_timestamp ON dbos.application_versions USING btree (application_name, version_timestamp DESC);
CREATE INDEX idx_application_versions_timestamp ON dbos.application_versions USING btree (version_timestamp DESC);
CREATE INDEX idx_external_objects_store_created_at ON dbos.external_objects USING btree (store_id, created_at);
CREATE INDEX idx_operation_outputs_completed_at_function_name_v2 ON dbos.operation_outputs USING btree (completed_at_epoch_ms, function_name) INCLUDE (application_name);
CREATE INDEX idx_operation_outputs_retention ON dbos.operation_outputs USING btree (retention_timestamp);
CREATE INDEX idx_workflow_input_retention ON dbos.workflow_input USING btree (retention_timestamp);
CREATE INDEX idx_workflow_output_retention ON dbos.workflow_output USING btree (retention_timestamp);
CREATE INDEX idx_workflow_status_archive_pending ON dbos.workflow_status USING btree (application_name, completed_at, workflow_uuid) WHERE (archive_pending IS TRUE);
CREATE INDEX idx_workflow_status_attributes ON dbos.workflow_status USING gin (attributes) WHERE (attributes IS NOT NULL);
CREATE INDEX idx_workflow_status_completed_at ON dbos.workflow_status USING btree (completed_at) WHERE (completed_at IS NOT NULL);
CREATE INDEX idx_workflow_status_deadline_v2 ON dbos.workflow_status USING btree (workflow_deadline_epoch_ms) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text, 'DELAYED'::text, 'SUSPENDED'::text])) AND (workflow_deadline_epoch_ms IS NOT NULL));
CREATE INDEX idx_workflow_status_delayed ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'DELAYED'::text);
CREATE INDEX idx_workflow_status_failed ON dbos.workflow_status USING btree (status, created_at) WHERE (status = ANY (ARRAY['ERROR'::text, 'CANCELLED'::text, 'MAX_RECOVERY_ATTEMPTS_EXCEEDED'::text]));
CREATE INDEX idx_workflow_status_forked_from ON dbos.workflow_status USING btree (forked_from) WHERE (forked_from IS NOT NULL);
CREATE INDEX idx_workflow_status_in_flight_v2 ON dbos.workflow_status USING btree (queue_name, status, priority, created_at) INCLUDE (application_name) WHERE (status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text]));
CREATE INDEX idx_workflow_status_object ON dbos.workflow_status USING btree (object_name, created_at) INCLUDE (application_name) WHERE (object_name IS NOT NULL);
CREATE INDEX idx_workflow_status_object_id ON dbos.workflow_status USING btree (object_id, created_at) INCLUDE (application_name) WHERE (object_id IS NOT NULL);
CREATE INDEX idx_workflow_status_parent_workflow_id ON dbos.workflow_status USING btree (parent_workflow_id) WHERE (parent_workflow_id IS NOT NULL);
CREATE INDEX idx_workflow_status_partition_dequeue_v3 ON dbos.workflow_status USING btree (queue_name, status, queue_partition_key, priority, created_at, workflow_uuid) INCLUDE (application_name) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text])) AND (queue_partition_key IS NOT NULL));
CREATE INDEX idx_workflow_status_pending ON dbos.workflow_status USING btree (created_at) WHERE (status = 'PENDING'::text);
CREATE INDEX idx_workflow_status_rate_limited ON dbos.workflow_status USING btree (queue_name, started_at_epoch_ms) WHERE (rate_limited = true);
CREATE INDEX idx_workflow_status_schedule_name ON dbos.workflow_status USING btree (schedule_name) WHERE (schedule_name IS NOT NULL);
CREATE INDEX idx_workflow_status_started_at ON dbos.workflow_status USING btree (started_at_epoch_ms) WHERE (started_at_epoch_ms IS NOT NULL);
CREATE INDEX idx_workflow_status_suspended ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'SUSPENDED'::text);
CREATE INDEX idx_workflow_topic ON dbos.notifications USING btree (destination_uuid, topic);
CREATE UNIQUE INDEX uq_application_versions_owner_version ON dbos.application_versions USING btree (application_name, version_name) WHERE (application_name IS NOT NULL);
CREATE UNIQUE INDEX uq_application_versions_unclaimed_version ON dbos.application_versions USING btree (version_name) WHERE (application_name IS NULL);
CREATE UNIQUE INDEX uq_workflow_status_dedup_id ON dbos.workflow_status USING btree (queue_name, deduplication_id) WHERE (deduplication_id IS NOT NULL);
CREATE INDEX workflow_status_created_at_index ON dbos.workflow_status USING btree (created_at);
CREATE INDEX checkpoint_blobs_thread_id_idx ON public.checkpoint_blobs USING btree (thread_id);
CREATE INDEX checkpoint_writes_thread_id_idx ON public.checkpoint_writes USING btree (thread_id);
CREATE INDEX checkpoints_thread_id_idx ON public.checkpoints USING btree (thread_id);
CREATE INDEX foureyes_cards_message ON public.foureyes_cards USING btree (channel, ts);
CREATE UNIQUE INDEX foureyes_prompts_call ON public.foureyes_prompts USING btree (origin, call_id);
CREATE INDEX foureyes_prompts_requester ON public.foureyes_prompts USING btree (requester, state);
CREATE UNIQUE INDEX foureyes_requests_call ON public.foureyes_requests USING btree (origin, call_id);
CREATE INDEX foureyes_requests_ended ON public.foureyes_requests USING btree (ended_at);
CREATE INDEX foureyes_requests_fingerprint ON public.foureyes_requests USING btree (fingerprint, status, id);
CREATE INDEX foureyes_requests_requester ON public.foureyes_requests USING btree (requester, created_at);
CREATE INDEX foureyes_requests_status ON public.foureyes_requests USING btree (status, id);
CREATE TRIGGER dbos_notifications_trigger AFTER INSERT ON dbos.notifications FOR EACH ROW EXECUTE FUNCTION dbos.notifications_function();
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_destination_uuid_fkey FOREIGN KEY (destination_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
