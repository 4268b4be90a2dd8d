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
CREATE TABLE public.foureyes_audit (
    seq bigint NOT NULL,
    entry text NOT NULL,
    hash text NOT NULL
);
CREATE TABLE public.foureyes_conversations (
    id text NOT NULL,
    active_at double precision NOT NULL
);
CREATE TABLE public.foureyes_flags (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.foureyes_model_calls (
    person text NOT NULL,
    hour integer NOT NULL,
    calls integer NOT NULL
);
CREATE TABLE public.foureyes_replicas (
    id text NOT NULL,
    seen_at double precision NOT NULL
);
CREATE TABLE public.foureyes_requests (
    id bigint NOT NULL,
    conversation text NOT NULL,
    slot text NOT NULL,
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
CREATE TABLE public.foureyes_version (
    version_num character varying(32) NOT NULL
);
ALTER TABLE ONLY public.foureyes_requests ALTER COLUMN id SET DEFAULT nextval('public.foureyes_requests_id_seq'::regclass);
COPY dbos.application_versions (version_id, version_name, version_timestamp, created_at, application_name) FROM stdin;
6fdf8510-a6a9-4f41-9176-355ccf918f49	1	1798204432872	1798204432872	foureyes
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
1798203600.000000:tidy	1	do	null	\N	\N	1798204433020	1798204433042	portable_json	foureyes	1798204433047
1798204432.901685.b9a37463f5c428c8:command	1	do	null	\N	\N	1798204433024	1798204433075	portable_json	foureyes	1798204433076
1798204433.067699:C0OPS:message	1	do	null	\N	\N	1798204433115	1798204433399	portable_json	foureyes	1798204433400
1798204433.426111:b5b98906:resume	1	do	null	\N	\N	1798204433460	1798204433527	portable_json	foureyes	1798204433528
1798204433.538331:C0OPS:message	1	do	null	\N	\N	1798204433598	1798204433674	portable_json	foureyes	1798204433675
1798204433.688690:C0OPS:message	1	do	null	\N	\N	1798204433736	1798204433791	portable_json	foureyes	1798204433792
\.
COPY dbos.queues (queue_id, name, concurrency, worker_concurrency, rate_limit_max, rate_limit_period_sec, priority_enabled, partition_queue, polling_interval_sec, created_at, updated_at, application_name, partition_concurrency, partition_worker_concurrency, partition_rate_limit_max, partition_rate_limit_period_sec) FROM stdin;
04fb1606-f8be-4b21-8c62-30cd1f6f3ea0	foureyes	\N	192	\N	\N	t	t	0.25	1798204432841	1798204432839	foureyes	1	\N	\N	\N
\.
COPY dbos.streams (workflow_uuid, key, value, "offset", function_id, serialization) FROM stdin;
\.
COPY dbos.workflow_events (workflow_uuid, key, value, serialization) FROM stdin;
\.
COPY dbos.workflow_events_history (workflow_uuid, function_id, key, value, serialization) FROM stdin;
\.
COPY dbos.workflow_input (workflow_uuid, inputs, retention_timestamp) FROM stdin;
1798203600.000000:tidy	{"namedArgs":{},"positionalArgs":[{"kind":"tidy"}]}	1798204432933
1798204432.901685.b9a37463f5c428c8:command	{"namedArgs":{},"positionalArgs":[{"kind":"open","asker":{"user":"U0REQUESTER","channel":"C0OPS","thread":null,"response_url":"http://127.0.0.1:39429/respond/fed8f832e7f404da8c51c70b"},"words":{"text":"sql DELETE FROM customers WHERE id = 1","call":null,"rewind":null,"literal":false}}]}	1798204432953
1798204433.067699:C0OPS:message	{"namedArgs":{},"positionalArgs":[{"kind":"message","place":{"team":"T0PLAYGROUND","channel":"C0OPS","thread":"1798204433.067699"},"asker":{"user":"U0REQUESTER","channel":"C0OPS","thread":null,"response_url":null},"words":{"text":"sql DELETE FROM customers WHERE id = 1","call":null,"rewind":null,"literal":false},"event":"1798204433.067699:C0OPS","aside":false}]}	1798204433073
1798204433.426111:b5b98906:resume	{"namedArgs":{},"positionalArgs":[{"kind":"resume","place":{"team":"T0PLAYGROUND","channel":"C0OPS","thread":"1798204433.067699"},"request":1}]}	1798204433428
1798204433.538331:C0OPS:message	{"namedArgs":{},"positionalArgs":[{"kind":"message","place":{"team":"T0PLAYGROUND","channel":"C0OPS","thread":"1798204433.538331"},"asker":{"user":"U0REQUESTER","channel":"C0OPS","thread":null,"response_url":null},"words":{"text":"give the second customer 10","call":null,"rewind":null,"literal":false},"event":"1798204433.538331:C0OPS","aside":false}]}	1798204433547
1798204433.688690:C0OPS:message	{"namedArgs":{},"positionalArgs":[{"kind":"message","place":{"team":"T0PLAYGROUND","channel":"C0OPS","thread":"1798204433.688690"},"asker":{"user":"U0REQUESTER","channel":"C0OPS","thread":null,"response_url":null},"words":{"text":"what is it like outside?","call":null,"rewind":null,"literal":false},"event":"1798204433.688690:C0OPS","aside":false}]}	1798204433697
1798204433.067699:queued	{"namedArgs":{},"positionalArgs":[{"kind":"message","place":{"team":"T0PLAYGROUND","channel":"C0OPS","thread":"1798204433.067699"},"asker":{"user":"U0REQUESTER","channel":"C0OPS","thread":"1798204433.067699","response_url":null},"words":{"text":"sql SELECT 'queued' AS job","call":null,"rewind":null,"literal":false},"event":"1798204433.067699:queued","aside":false}]}	1798204433866
\.
COPY dbos.workflow_output (workflow_uuid, output, error, retention_timestamp) FROM stdin;
1798203600.000000:tidy	null	\N	1798204433059
1798204432.901685.b9a37463f5c428c8:command	null	\N	1798204433083
1798204433.067699:C0OPS:message	null	\N	1798204433402
1798204433.426111:b5b98906:resume	null	\N	1798204433530
1798204433.538331:C0OPS:message	null	\N	1798204433677
1798204433.688690:C0OPS:message	null	\N	1798204433793
\.
COPY dbos.workflow_schedules (schedule_id, schedule_name, workflow_name, workflow_class_name, schedule, status, context, last_fired_at, automatic_backfill, cron_timezone, queue_name, application_name, object_name, object_id, queue_partition_key) FROM stdin;
\.
COPY dbos.workflow_status (workflow_uuid, status, name, authenticated_user, assumed_role, authenticated_roles, request, output, error, executor_id, created_at, updated_at, application_version, application_id, class_name, config_name, recovery_attempts, queue_name, workflow_timeout_ms, workflow_deadline_epoch_ms, inputs, started_at_epoch_ms, deduplication_id, priority, queue_partition_key, forked_from, owner_xid, parent_workflow_id, serialization, delay_until_epoch_ms, was_forked_from, rate_limited, completed_at, attributes, schedule_name, debounce_deadline_epoch_ms, is_debounced, application_name, creator_xid, suspend_key, archive_pending, result_waiter_ids, object_name, object_id) FROM stdin;
1798203600.000000:tidy	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-844926ed96a2	1798204432927	1798204433059	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798204432988	\N	0	1798203600.000000:tidy	\N	\N	\N	portable_json	\N	f	f	1798204433059	null	\N	\N	f	foureyes	e92e681a-e80d-4105-94f9-1188177bcc8a	\N	\N	\N	\N	\N
1798204432.901685.b9a37463f5c428c8:command	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-844926ed96a2	1798204432952	1798204433083	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798204432988	\N	0	1798204432.901685.b9a37463f5c428c8:command	\N	\N	\N	portable_json	\N	f	f	1798204433083	null	\N	\N	f	foureyes	1e23d793-8120-4b53-924b-4cf41c236527	\N	\N	\N	\N	\N
1798204433.067699:C0OPS:message	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-844926ed96a2	1798204433072	1798204433402	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798204433102	\N	0	T0PLAYGROUND:C0OPS:1798204433.067699	\N	\N	\N	portable_json	\N	f	f	1798204433402	null	\N	\N	f	foureyes	02baf238-50f0-4500-8006-cd4d1baa3da9	\N	\N	\N	\N	\N
1798204433.426111:b5b98906:resume	SUCCESS	job	\N	\N	\N	\N	\N	\N	foureyes-844926ed96a2	1798204433427	1798204433530	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798204433445	\N	0	T0PLAYGROUND:C0OPS:1798204433.067699	\N	\N	\N	portable_json	\N	f	f	1798204433530	null	\N	\N	f	foureyes	4e282a55-b25b-4df0-a0d9-315c08adf8dd	\N	\N	\N	\N	\N
1798204433.538331:C0OPS:message	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-844926ed96a2	1798204433546	1798204433677	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798204433583	\N	0	T0PLAYGROUND:C0OPS:1798204433.538331	\N	\N	\N	portable_json	\N	f	f	1798204433677	null	\N	\N	f	foureyes	594a2302-f6d6-49f3-9838-a5024b8c6cc2	\N	\N	\N	\N	\N
1798204433.688690:C0OPS:message	SUCCESS	job	U0REQUESTER	\N	\N	\N	\N	\N	foureyes-844926ed96a2	1798204433697	1798204433793	1	\N	\N	\N	1	foureyes	\N	\N	\N	1798204433719	\N	0	T0PLAYGROUND:C0OPS:1798204433.688690	\N	\N	\N	portable_json	\N	f	f	1798204433793	null	\N	\N	f	foureyes	ed2b1ecb-852f-4414-a866-538ee9c621da	\N	\N	\N	\N	\N
1798204433.067699:queued	ENQUEUED	job	\N	\N	\N	\N	\N	\N	\N	1798204433865	1798204433865	1	\N	\N	\N	0	foureyes	\N	\N	\N	\N	\N	0	T0PLAYGROUND:C0OPS:1798204433.067699	\N	\N	\N	portable_json	\N	f	f	\N	null	\N	\N	f	foureyes	326835fc-855f-4b20-a7d9-3290fa275484	\N	\N	\N	\N	\N
\.
COPY public.checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob) FROM stdin;
T0PLAYGROUND:C0OPS:1798204433.067699		memory	00000000000000000000000000000003.0.8667289465792523	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798204433.067699		turn	00000000000000000000000000000007.0.6017967713221495	msgpack	\\xde0010a26964b7313739383230343433332e3036373639393a43304f5053a475736572ab5530524551554553544552a474657874d92673716c2044454c4554452046524f4d20637573746f6d657273205748455245206964203d2031a7636f6d6d616e64c3a77265776f756e64c2a770726976617465c2aa756e73637265656e6564d92673716c2044454c4554452046524f4d20637573746f6d657273205748455245206964203d2031a86d657373616765739382a4726f6c65a475736572a7636f6e74656e74d92673716c2044454c4554452046524f4d20637573746f6d657273205748455245206964203d203183a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964ba63616c6c5f3137393832303434333330363736393943304f5053a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65af6368616e67655f6461746162617365a9617267756d656e7473d9417b226461746162617365223a202273686f70222c202273716c223a202244454c4554452046524f4d20637573746f6d657273205748455245206964203d2031227d83a4726f6c65a4746f6f6cac746f6f6c5f63616c6c5f6964ba63616c6c5f3137393832303434333330363736393943304f5053a7636f6e74656e74d9a744656c65746564203120726f772066726f6d20637573746f6d6572733b20627920636173636164652c2064656c65746564203220726f77732066726f6d206f72646572732e0a5468617420697320646f6e652c20736f20646f206e6f742063616c6c20697420616761696e2e204966206e6f7468696e6720656c7365207761732061736b65642c2074656c6c2074686520706572736f6e20696e20706c61696e20776f7264732ea563616c6c7390a57061757365c0a372616e9183a4746f6f6caf6368616e67655f6461746162617365a76f7574636f6d65a76170706c696564a77265717565737401a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707300a673657269616c02a66661696c6564c2
T0PLAYGROUND:C0OPS:1798204433.538331		__start__	00000000000000000000000000000001.0.24036338178855243	msgpack	\\x81a8696e636f6d696e6785a46b696e64a76d657373616765a56576656e74b7313739383230343433332e3533383333313a43304f5053a475736572ab5530524551554553544552a474657874bb6769766520746865207365636f6e6420637573746f6d6572203130a463616c6cc0
T0PLAYGROUND:C0OPS:1798204433.538331		incoming	00000000000000000000000000000002.0.8881192362268159	msgpack	\\x85a46b696e64a76d657373616765a56576656e74b7313739383230343433332e3533383333313a43304f5053a475736572ab5530524551554553544552a474657874bb6769766520746865207365636f6e6420637573746f6d6572203130a463616c6cc0
T0PLAYGROUND:C0OPS:1798204433.538331		turn	00000000000000000000000000000003.0.356577822695885	msgpack	\\xde0010a26964b7313739383230343433332e3533383333313a43304f5053a475736572ab5530524551554553544552a474657874bb6769766520746865207365636f6e6420637573746f6d6572203130a7636f6d6d616e64c2a77265776f756e64c2a770726976617465c3aa756e73637265656e6564bb6769766520746865207365636f6e6420637573746f6d6572203130a86d657373616765739182a4726f6c65a475736572a7636f6e74656e74bb6769766520746865207365636f6e6420637573746f6d6572203130a563616c6c7390a57061757365c0a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707300a673657269616c00a66661696c6564c2
T0PLAYGROUND:C0OPS:1798204433.538331		memory	00000000000000000000000000000003.0.356577822695885	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798204433.538331		turn	00000000000000000000000000000004.0.06444352995611158	msgpack	\\xde0010a26964b7313739383230343433332e3533383333313a43304f5053a475736572ab5530524551554553544552a474657874bb6769766520746865207365636f6e6420637573746f6d6572203130a7636f6d6d616e64c2a77265776f756e64c2a770726976617465c2aa756e73637265656e6564c0a86d657373616765739282a4726f6c65a475736572a7636f6e74656e74bb6769766520746865207365636f6e6420637573746f6d657220313083a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964a663616c6c5f31a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65af6368616e67655f6461746162617365a9617267756d656e7473d96e7b226461746162617365223a202273686f70222c202273716c223a202255504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032222c2022726561736f6e223a202261736b656420666f72227da563616c6c739184a26964a663616c6c5f31a46e616d65af6368616e67655f6461746162617365a9617267756d656e747383a86461746162617365a473686f70a373716cd93855504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032a6726561736f6ea961736b656420666f72a6617574686f72ab5530524551554553544552a57061757365c0a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707301a673657269616c00a66661696c6564c2
T0PLAYGROUND:C0OPS:1798204433.538331		turn	00000000000000000000000000000005.0.6168270040817911	msgpack	\\xde0010a26964b7313739383230343433332e3533383333313a43304f5053a475736572ab5530524551554553544552a474657874bb6769766520746865207365636f6e6420637573746f6d6572203130a7636f6d6d616e64c2a77265776f756e64c2a770726976617465c2aa756e73637265656e6564c0a86d657373616765739282a4726f6c65a475736572a7636f6e74656e74bb6769766520746865207365636f6e6420637573746f6d657220313083a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964a663616c6c5f31a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65af6368616e67655f6461746162617365a9617267756d656e7473d96e7b226461746162617365223a202273686f70222c202273716c223a202255504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032222c2022726561736f6e223a202261736b656420666f72227da563616c6c739184a26964a663616c6c5f31a46e616d65af6368616e67655f6461746162617365a9617267756d656e747383a86461746162617365a473686f70a373716cd93855504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032a6726561736f6ea961736b656420666f72a6617574686f72ab5530524551554553544552a5706175736585a4736c6f74b9313739383230343433332e3533383333313a43304f50532f31a7707572706f7365a463616c6ca4746f6f6caf6368616e67655f6461746162617365a9617267756d656e747383a86461746162617365a473686f70a373716cd93855504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032a6726561736f6ea961736b656420666f72a6617574686f72ab5530524551554553544552a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707301a673657269616c01a66661696c6564c2
T0PLAYGROUND:C0OPS:1798204433.538331		turn	00000000000000000000000000000006.0.18453136923747493	msgpack	\\xde0010a26964b7313739383230343433332e3533383333313a43304f5053a475736572ab5530524551554553544552a474657874bb6769766520746865207365636f6e6420637573746f6d6572203130a7636f6d6d616e64c2a77265776f756e64c2a770726976617465c2aa756e73637265656e6564c0a86d657373616765739282a4726f6c65a475736572a7636f6e74656e74bb6769766520746865207365636f6e6420637573746f6d657220313083a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964a663616c6c5f31a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65af6368616e67655f6461746162617365a9617267756d656e7473d96e7b226461746162617365223a202273686f70222c202273716c223a202255504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032222c2022726561736f6e223a202261736b656420666f72227da563616c6c739184a26964a663616c6c5f31a46e616d65af6368616e67655f6461746162617365a9617267756d656e747383a86461746162617365a473686f70a373716cd93855504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032a6726561736f6ea961736b656420666f72a6617574686f72ab5530524551554553544552a5706175736586a4736c6f74b9313739383230343433332e3533383333313a43304f50532f31a7707572706f7365a463616c6ca4746f6f6caf6368616e67655f6461746162617365a9617267756d656e747383a86461746162617365a473686f70a373716cd93855504441544520637573746f6d657273205345542062616c616e6365203d2062616c616e6365202b203130205748455245206964203d2032a6726561736f6ea961736b656420666f72a6617574686f72ab5530524551554553544552a77265717565737402a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707301a673657269616c01a66661696c6564c2
T0PLAYGROUND:C0OPS:1798204433.688690		__start__	00000000000000000000000000000001.0.7865399722204093	msgpack	\\x81a8696e636f6d696e6785a46b696e64a76d657373616765a56576656e74b7313739383230343433332e3638383639303a43304f5053a475736572ab5530524551554553544552a474657874b877686174206973206974206c696b65206f7574736964653fa463616c6cc0
T0PLAYGROUND:C0OPS:1798204433.688690		incoming	00000000000000000000000000000002.0.3354282365124649	msgpack	\\x85a46b696e64a76d657373616765a56576656e74b7313739383230343433332e3638383639303a43304f5053a475736572ab5530524551554553544552a474657874b877686174206973206974206c696b65206f7574736964653fa463616c6cc0
T0PLAYGROUND:C0OPS:1798204433.688690		turn	00000000000000000000000000000003.0.3031495705491929	msgpack	\\xde0010a26964b7313739383230343433332e3638383639303a43304f5053a475736572ab5530524551554553544552a474657874b877686174206973206974206c696b65206f7574736964653fa7636f6d6d616e64c2a77265776f756e64c2a770726976617465c3aa756e73637265656e6564b877686174206973206974206c696b65206f7574736964653fa86d657373616765739182a4726f6c65a475736572a7636f6e74656e74b877686174206973206974206c696b65206f7574736964653fa563616c6c7390a57061757365c0a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707300a673657269616c00a66661696c6564c2
T0PLAYGROUND:C0OPS:1798204433.688690		memory	00000000000000000000000000000003.0.3031495705491929	msgpack	\\x84a57475726e7390a677696e646f7700a87374657070696e67c2a9636f6e73656e74656490
T0PLAYGROUND:C0OPS:1798204433.688690		turn	00000000000000000000000000000006.0.6778781195030996	msgpack	\\xde0010a26964b7313739383230343433332e3638383639303a43304f5053a475736572ab5530524551554553544552a474657874b877686174206973206974206c696b65206f7574736964653fa7636f6d6d616e64c2a77265776f756e64c2a770726976617465c2aa756e73637265656e6564c0a86d657373616765739282a4726f6c65a475736572a7636f6e74656e74b877686174206973206974206c696b65206f7574736964653f83a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964a663616c6c5f32a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65a961736b5f68756d616ea9617267756d656e7473d9317b227175657374696f6e223a2022576869636820636974793f222c202263686f69636573223a205b225061726973225d7da563616c6c739184a26964a663616c6c5f32a46e616d65a961736b5f68756d616ea9617267756d656e747382a87175657374696f6eab576869636820636974793fa763686f6963657391a55061726973a6617574686f72ab5530524551554553544552a5706175736586a4736c6f74b9313739383230343433332e3638383639303a43304f50532f31a7707572706f7365a87175657374696f6ea4746f6f6ca961736b5f68756d616ea9617267756d656e747382a87175657374696f6eab576869636820636974793fa763686f6963657391a55061726973a6617574686f72ab5530524551554553544552a77265717565737403a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707301a673657269616c01a66661696c6564c2
T0PLAYGROUND:C0OPS:1798204433.688690		turn	00000000000000000000000000000004.0.31796551344203217	msgpack	\\xde0010a26964b7313739383230343433332e3638383639303a43304f5053a475736572ab5530524551554553544552a474657874b877686174206973206974206c696b65206f7574736964653fa7636f6d6d616e64c2a77265776f756e64c2a770726976617465c2aa756e73637265656e6564c0a86d657373616765739282a4726f6c65a475736572a7636f6e74656e74b877686174206973206974206c696b65206f7574736964653f83a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964a663616c6c5f32a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65a961736b5f68756d616ea9617267756d656e7473d9317b227175657374696f6e223a2022576869636820636974793f222c202263686f69636573223a205b225061726973225d7da563616c6c739184a26964a663616c6c5f32a46e616d65a961736b5f68756d616ea9617267756d656e747382a87175657374696f6eab576869636820636974793fa763686f6963657391a55061726973a6617574686f72ab5530524551554553544552a57061757365c0a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707301a673657269616c00a66661696c6564c2
T0PLAYGROUND:C0OPS:1798204433.688690		turn	00000000000000000000000000000005.0.42183687978427653	msgpack	\\xde0010a26964b7313739383230343433332e3638383639303a43304f5053a475736572ab5530524551554553544552a474657874b877686174206973206974206c696b65206f7574736964653fa7636f6d6d616e64c2a77265776f756e64c2a770726976617465c2aa756e73637265656e6564c0a86d657373616765739282a4726f6c65a475736572a7636f6e74656e74b877686174206973206974206c696b65206f7574736964653f83a4726f6c65a9617373697374616e74a7636f6e74656e74a0aa746f6f6c5f63616c6c739183a26964a663616c6c5f32a474797065a866756e6374696f6ea866756e6374696f6e82a46e616d65a961736b5f68756d616ea9617267756d656e7473d9317b227175657374696f6e223a2022576869636820636974793f222c202263686f69636573223a205b225061726973225d7da563616c6c739184a26964a663616c6c5f32a46e616d65a961736b5f68756d616ea9617267756d656e747382a87175657374696f6eab576869636820636974793fa763686f6963657391a55061726973a6617574686f72ab5530524551554553544552a5706175736585a4736c6f74b9313739383230343433332e3638383639303a43304f50532f31a7707572706f7365a87175657374696f6ea4746f6f6ca961736b5f68756d616ea9617267756d656e747382a87175657374696f6eab576869636820636974793fa763686f6963657391a55061726973a6617574686f72ab5530524551554553544552a372616e90a86465636c696e656490a6617574686f72ab5530524551554553544552a5737465707301a673657269616c01a66661696c6564c2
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
T0PLAYGROUND:C0OPS:1798204433.538331		1f200650-885e-6c92-8004-b503bc611f7c	62457af9-2001-2803-6f69-d00f6bfdfc28	-3	__interrupt__	msgpack	\\x91c7620293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756581a77265717565737402a26964d9206336343534653436646230353066303836386464393335313932353035303530af726573706f6e73655f736368656d61c0	~__pregel_pull, review
T0PLAYGROUND:C0OPS:1798204433.688690		1f200650-897a-6186-8004-58cb894d793b	7ca8e75c-9795-fa49-2516-964ca4858e1e	-3	__interrupt__	msgpack	\\x91c7620293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756581a77265717565737403a26964d9203163323232656461346664633065316133326165653339313631626230336561af726573706f6e73655f736368656d61c0	~__pregel_pull, review
\.
COPY public.checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata) FROM stdin;
T0PLAYGROUND:C0OPS:1798204433.067699		1f200650-86ff-6251-8005-379c616794f6	1f200650-8693-6db4-8004-15b871714a98	\N	{"v": 4, "id": "1f200650-86ff-6251-8005-379c616794f6", "ts": "2026-12-25T13:13:53.515758+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000003.0.8667289465792523"}, "apply": {"branch:to:apply": "00000000000000000000000000000006.0.9076137203740879"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.45137792381220954"}, "review": {"branch:to:review": "00000000000000000000000000000005.0.06736363074009932"}, "preview": {"branch:to:preview": "00000000000000000000000000000004.0.732126263016067"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.7752818910908656"}, "__interrupt__": {"turn": "00000000000000000000000000000005.0.06736363074009932", "event": "00000000000000000000000000000003.0.8667289465792523", "memory": "00000000000000000000000000000003.0.8667289465792523", "incoming": "00000000000000000000000000000003.0.8667289465792523", "__start__": "00000000000000000000000000000002.0.45137792381220954", "branch:to:call": "00000000000000000000000000000004.0.732126263016067", "branch:to:begin": "00000000000000000000000000000003.0.8667289465792523", "branch:to:review": "00000000000000000000000000000005.0.06736363074009932", "branch:to:preview": "00000000000000000000000000000005.0.06736363074009932"}}, "channel_values": {"event": "1798204433.067699:C0OPS", "incoming": null}, "channel_versions": {"turn": "00000000000000000000000000000007.0.6017967713221495", "event": "00000000000000000000000000000003.0.8667289465792523", "memory": "00000000000000000000000000000003.0.8667289465792523", "incoming": "00000000000000000000000000000003.0.8667289465792523", "__start__": "00000000000000000000000000000002.0.45137792381220954", "branch:to:call": "00000000000000000000000000000004.0.732126263016067", "branch:to:apply": "00000000000000000000000000000007.0.6017967713221495", "branch:to:begin": "00000000000000000000000000000003.0.8667289465792523", "branch:to:review": "00000000000000000000000000000006.0.9076137203740879", "branch:to:preview": "00000000000000000000000000000005.0.06736363074009932"}, "updated_channels": ["turn"]}	{"step": 5, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.538331		1f200650-87da-664a-bfff-a22e5b2b4764	\N	\N	{"v": 4, "id": "1f200650-87da-664a-bfff-a22e5b2b4764", "ts": "2026-12-25T13:13:53.605571+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.24036338178855243"}, "updated_channels": ["__start__"]}	{"step": -1, "source": "input", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.538331		1f200650-87e2-697b-8000-19523ba663fe	1f200650-87da-664a-bfff-a22e5b2b4764	\N	{"v": 4, "id": "1f200650-87e2-697b-8000-19523ba663fe", "ts": "2026-12-25T13:13:53.608919+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.24036338178855243"}}, "channel_values": {"branch:to:begin": null}, "channel_versions": {"incoming": "00000000000000000000000000000002.0.8881192362268159", "__start__": "00000000000000000000000000000002.0.8881192362268159", "branch:to:begin": "00000000000000000000000000000002.0.8881192362268159"}, "updated_channels": ["branch:to:begin", "incoming"]}	{"step": 0, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.538331		1f200650-87ea-6da6-8001-89e4ef31d34a	1f200650-87e2-697b-8000-19523ba663fe	\N	{"v": 4, "id": "1f200650-87ea-6da6-8001-89e4ef31d34a", "ts": "2026-12-25T13:13:53.612303+00:00", "versions_seen": {"begin": {"branch:to:begin": "00000000000000000000000000000002.0.8881192362268159"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.24036338178855243"}}, "channel_values": {"event": "1798204433.538331:C0OPS", "incoming": null, "branch:to:model": null}, "channel_versions": {"turn": "00000000000000000000000000000003.0.356577822695885", "event": "00000000000000000000000000000003.0.356577822695885", "memory": "00000000000000000000000000000003.0.356577822695885", "incoming": "00000000000000000000000000000003.0.356577822695885", "__start__": "00000000000000000000000000000002.0.8881192362268159", "branch:to:begin": "00000000000000000000000000000003.0.356577822695885", "branch:to:model": "00000000000000000000000000000003.0.356577822695885"}, "updated_channels": ["branch:to:model", "event", "incoming", "memory", "turn"]}	{"step": 1, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.538331		1f200650-8822-6af1-8002-009aeff48caa	1f200650-87ea-6da6-8001-89e4ef31d34a	\N	{"v": 4, "id": "1f200650-8822-6af1-8002-009aeff48caa", "ts": "2026-12-25T13:13:53.635170+00:00", "versions_seen": {"begin": {"branch:to:begin": "00000000000000000000000000000002.0.8881192362268159"}, "model": {"branch:to:model": "00000000000000000000000000000003.0.356577822695885"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.24036338178855243"}}, "channel_values": {"event": "1798204433.538331:C0OPS", "incoming": null, "branch:to:call": null}, "channel_versions": {"turn": "00000000000000000000000000000004.0.06444352995611158", "event": "00000000000000000000000000000003.0.356577822695885", "memory": "00000000000000000000000000000003.0.356577822695885", "incoming": "00000000000000000000000000000003.0.356577822695885", "__start__": "00000000000000000000000000000002.0.8881192362268159", "branch:to:call": "00000000000000000000000000000004.0.06444352995611158", "branch:to:begin": "00000000000000000000000000000003.0.356577822695885", "branch:to:model": "00000000000000000000000000000004.0.06444352995611158"}, "updated_channels": ["branch:to:call", "turn"]}	{"step": 2, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.538331		1f200650-882a-6083-8003-086f8d967331	1f200650-8822-6af1-8002-009aeff48caa	\N	{"v": 4, "id": "1f200650-882a-6083-8003-086f8d967331", "ts": "2026-12-25T13:13:53.638181+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000004.0.06444352995611158"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.8881192362268159"}, "model": {"branch:to:model": "00000000000000000000000000000003.0.356577822695885"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.24036338178855243"}}, "channel_values": {"event": "1798204433.538331:C0OPS", "incoming": null, "branch:to:preview": null}, "channel_versions": {"turn": "00000000000000000000000000000005.0.6168270040817911", "event": "00000000000000000000000000000003.0.356577822695885", "memory": "00000000000000000000000000000003.0.356577822695885", "incoming": "00000000000000000000000000000003.0.356577822695885", "__start__": "00000000000000000000000000000002.0.8881192362268159", "branch:to:call": "00000000000000000000000000000005.0.6168270040817911", "branch:to:begin": "00000000000000000000000000000003.0.356577822695885", "branch:to:model": "00000000000000000000000000000004.0.06444352995611158", "branch:to:preview": "00000000000000000000000000000005.0.6168270040817911"}, "updated_channels": ["branch:to:preview", "turn"]}	{"step": 3, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.538331		1f200650-885e-6c92-8004-b503bc611f7c	1f200650-882a-6083-8003-086f8d967331	\N	{"v": 4, "id": "1f200650-885e-6c92-8004-b503bc611f7c", "ts": "2026-12-25T13:13:53.659791+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000004.0.06444352995611158"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.8881192362268159"}, "model": {"branch:to:model": "00000000000000000000000000000003.0.356577822695885"}, "preview": {"branch:to:preview": "00000000000000000000000000000005.0.6168270040817911"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.24036338178855243"}}, "channel_values": {"event": "1798204433.538331:C0OPS", "incoming": null, "branch:to:review": null}, "channel_versions": {"turn": "00000000000000000000000000000006.0.18453136923747493", "event": "00000000000000000000000000000003.0.356577822695885", "memory": "00000000000000000000000000000003.0.356577822695885", "incoming": "00000000000000000000000000000003.0.356577822695885", "__start__": "00000000000000000000000000000002.0.8881192362268159", "branch:to:call": "00000000000000000000000000000005.0.6168270040817911", "branch:to:begin": "00000000000000000000000000000003.0.356577822695885", "branch:to:model": "00000000000000000000000000000004.0.06444352995611158", "branch:to:review": "00000000000000000000000000000006.0.18453136923747493", "branch:to:preview": "00000000000000000000000000000006.0.18453136923747493"}, "updated_channels": ["branch:to:review", "turn"]}	{"step": 4, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.688690		1f200650-895d-662e-8002-14d4dc79c36b	1f200650-893f-6294-8001-9b09c867cd85	\N	{"v": 4, "id": "1f200650-895d-662e-8002-14d4dc79c36b", "ts": "2026-12-25T13:13:53.764072+00:00", "versions_seen": {"begin": {"branch:to:begin": "00000000000000000000000000000002.0.3354282365124649"}, "model": {"branch:to:model": "00000000000000000000000000000003.0.3031495705491929"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.7865399722204093"}}, "channel_values": {"event": "1798204433.688690:C0OPS", "incoming": null, "branch:to:call": null}, "channel_versions": {"turn": "00000000000000000000000000000004.0.31796551344203217", "event": "00000000000000000000000000000003.0.3031495705491929", "memory": "00000000000000000000000000000003.0.3031495705491929", "incoming": "00000000000000000000000000000003.0.3031495705491929", "__start__": "00000000000000000000000000000002.0.3354282365124649", "branch:to:call": "00000000000000000000000000000004.0.31796551344203217", "branch:to:begin": "00000000000000000000000000000003.0.3031495705491929", "branch:to:model": "00000000000000000000000000000004.0.31796551344203217"}, "updated_channels": ["branch:to:call", "turn"]}	{"step": 2, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.688690		1f200650-8930-6fff-bfff-30afb2c9a1d8	\N	\N	{"v": 4, "id": "1f200650-8930-6fff-bfff-30afb2c9a1d8", "ts": "2026-12-25T13:13:53.745904+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.7865399722204093"}, "updated_channels": ["__start__"]}	{"step": -1, "source": "input", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.688690		1f200650-8938-6905-8000-1bb866f4b2cb	1f200650-8930-6fff-bfff-30afb2c9a1d8	\N	{"v": 4, "id": "1f200650-8938-6905-8000-1bb866f4b2cb", "ts": "2026-12-25T13:13:53.748989+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.7865399722204093"}}, "channel_values": {"branch:to:begin": null}, "channel_versions": {"incoming": "00000000000000000000000000000002.0.3354282365124649", "__start__": "00000000000000000000000000000002.0.3354282365124649", "branch:to:begin": "00000000000000000000000000000002.0.3354282365124649"}, "updated_channels": ["branch:to:begin", "incoming"]}	{"step": 0, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.688690		1f200650-893f-6294-8001-9b09c867cd85	1f200650-8938-6905-8000-1bb866f4b2cb	\N	{"v": 4, "id": "1f200650-893f-6294-8001-9b09c867cd85", "ts": "2026-12-25T13:13:53.751690+00:00", "versions_seen": {"begin": {"branch:to:begin": "00000000000000000000000000000002.0.3354282365124649"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.7865399722204093"}}, "channel_values": {"event": "1798204433.688690:C0OPS", "incoming": null, "branch:to:model": null}, "channel_versions": {"turn": "00000000000000000000000000000003.0.3031495705491929", "event": "00000000000000000000000000000003.0.3031495705491929", "memory": "00000000000000000000000000000003.0.3031495705491929", "incoming": "00000000000000000000000000000003.0.3031495705491929", "__start__": "00000000000000000000000000000002.0.3354282365124649", "branch:to:begin": "00000000000000000000000000000003.0.3031495705491929", "branch:to:model": "00000000000000000000000000000003.0.3031495705491929"}, "updated_channels": ["branch:to:model", "event", "incoming", "memory", "turn"]}	{"step": 1, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.688690		1f200650-897a-6186-8004-58cb894d793b	1f200650-8964-6467-8003-5cacc362ae57	\N	{"v": 4, "id": "1f200650-897a-6186-8004-58cb894d793b", "ts": "2026-12-25T13:13:53.775834+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000004.0.31796551344203217"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.3354282365124649"}, "model": {"branch:to:model": "00000000000000000000000000000003.0.3031495705491929"}, "preview": {"branch:to:preview": "00000000000000000000000000000005.0.42183687978427653"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.7865399722204093"}}, "channel_values": {"event": "1798204433.688690:C0OPS", "incoming": null, "branch:to:review": null}, "channel_versions": {"turn": "00000000000000000000000000000006.0.6778781195030996", "event": "00000000000000000000000000000003.0.3031495705491929", "memory": "00000000000000000000000000000003.0.3031495705491929", "incoming": "00000000000000000000000000000003.0.3031495705491929", "__start__": "00000000000000000000000000000002.0.3354282365124649", "branch:to:call": "00000000000000000000000000000005.0.42183687978427653", "branch:to:begin": "00000000000000000000000000000003.0.3031495705491929", "branch:to:model": "00000000000000000000000000000004.0.31796551344203217", "branch:to:review": "00000000000000000000000000000006.0.6778781195030996", "branch:to:preview": "00000000000000000000000000000006.0.6778781195030996"}, "updated_channels": ["branch:to:review", "turn"]}	{"step": 4, "source": "loop", "parents": {}}
T0PLAYGROUND:C0OPS:1798204433.688690		1f200650-8964-6467-8003-5cacc362ae57	1f200650-895d-662e-8002-14d4dc79c36b	\N	{"v": 4, "id": "1f200650-8964-6467-8003-5cacc362ae57", "ts": "2026-12-25T13:13:53.766890+00:00", "versions_seen": {"call": {"branch:to:call": "00000000000000000000000000000004.0.31796551344203217"}, "begin": {"branch:to:begin": "00000000000000000000000000000002.0.3354282365124649"}, "model": {"branch:to:model": "00000000000000000000000000000003.0.3031495705491929"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.7865399722204093"}}, "channel_values": {"event": "1798204433.688690:C0OPS", "incoming": null, "branch:to:preview": null}, "channel_versions": {"turn": "00000000000000000000000000000005.0.42183687978427653", "event": "00000000000000000000000000000003.0.3031495705491929", "memory": "00000000000000000000000000000003.0.3031495705491929", "incoming": "00000000000000000000000000000003.0.3031495705491929", "__start__": "00000000000000000000000000000002.0.3354282365124649", "branch:to:call": "00000000000000000000000000000005.0.42183687978427653", "branch:to:begin": "00000000000000000000000000000003.0.3031495705491929", "branch:to:model": "00000000000000000000000000000004.0.31796551344203217", "branch:to:preview": "00000000000000000000000000000005.0.42183687978427653"}, "updated_channels": ["branch:to:preview", "turn"]}	{"step": 3, "source": "loop", "parents": {}}
\.
COPY public.foureyes_audit (seq, entry, hash) FROM stdin;
1	{"seq": 1, "at": "2026-12-25T13:13:53.368+00:00", "event": "request", "person": "U0REQUESTER", "request": 1, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798204433.067699", "purpose": "call", "rules": ["the defaults"], "arguments": {"database": "shop", "sql": "DELETE FROM customers WHERE id = 1", "reason": ""}, "summary": "Delete 1 row from customers; by cascade, delete 2 rows from orders", "statement": "DELETE FROM customers WHERE id = 1", "rows": 3, "exact": true, "author": "U0REQUESTER", "undoes": null}	b66579991f8abdd676d1d6a67786dbd9424ad82a2542461d305cb8d64c7e6ef2
2	{"seq": 2, "at": "2026-12-25T13:13:53.423+00:00", "event": "vote", "person": "U0APPROVER", "request": 1, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798204433.067699", "vote": "approve"}	bd3b228434afa14d65b18135ffe2c9c8c31b247ee3e5a7044b5c7bbade82c70d
3	{"seq": 3, "at": "2026-12-25T13:13:53.499+00:00", "event": "outcome", "person": null, "request": 1, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798204433.067699", "status": "applied", "approvers": ["U0APPROVER"], "summary": "Deleted 1 row from customers; by cascade, deleted 2 rows from orders."}	f2b907a3455d8e4cbddecb0979945e1d497e2ffdd3d20da38481a672649e311c
4	{"seq": 4, "at": "2026-12-25T13:13:53.656+00:00", "event": "request", "person": "U0REQUESTER", "request": 2, "revision": 1, "requester": "U0REQUESTER", "tool": "change_database", "database": "shop", "conversation": "T0PLAYGROUND:C0OPS:1798204433.538331", "purpose": "call", "rules": ["the defaults"], "arguments": {"database": "shop", "sql": "UPDATE customers SET balance = balance + 10 WHERE id = 2", "reason": "asked for"}, "summary": "Update 1 row in customers", "statement": "UPDATE customers SET balance = balance + 10 WHERE id = 2", "rows": 1, "exact": true, "author": "U0REQUESTER", "undoes": null}	daff5e9e83f63b49e58b02a23025ddc1edd8211dc91501d262f95401e63170b4
5	{"seq": 5, "at": "2026-12-25T13:13:53.772+00:00", "event": "request", "person": "U0REQUESTER", "request": 3, "revision": 1, "requester": "U0REQUESTER", "tool": "ask_human", "database": null, "conversation": "T0PLAYGROUND:C0OPS:1798204433.688690", "purpose": "question", "rules": ["the requester"]}	c2a17d2499a3b9350e6a441ef6c0b09db5104a0a07d53f4a112838194c72aa7b
\.
COPY public.foureyes_conversations (id, active_at) FROM stdin;
T0PLAYGROUND:C0OPS:1798204433.067699	1798204433.5195339
\.
COPY public.foureyes_flags (name, value) FROM stdin;
\.
COPY public.foureyes_model_calls (person, hour, calls) FROM stdin;
U0REQUESTER	499501	2
\.
COPY public.foureyes_replicas (id, seen_at) FROM stdin;
\.
COPY public.foureyes_requests (id, conversation, slot, purpose, status, requester, fingerprint, automatic_rows, version, created_at, ended_at, body, preview) FROM stdin;
1	T0PLAYGROUND:C0OPS:1798204433.067699	1798204433.067699:C0OPS/1	call	applied	U0REQUESTER	73c95b8f1da2a02b6404767f6d27e1dd	0	3	1798204433.3472073	1798204433.499577	{"key":"483e0ac93c124d6ca4fd20b117f6e916","version":3,"place":{"team":"T0PLAYGROUND","channel":"C0OPS","thread":"1798204433.067699"},"slot":"1798204433.067699:C0OPS/1","purpose":"call","tool":"change_database","requester":"U0REQUESTER","words":"sql DELETE FROM customers WHERE id = 1","created_at":1798204433.3472073,"by_model":false,"rewound":false,"private":false,"undoes":null,"status":"applied","revision":1,"arguments":{"database":"shop","sql":"DELETE FROM customers WHERE id = 1","reason":""},"summary":"Delete 1 row from customers; by cascade, delete 2 rows from orders","facts":{"tool":"change_database","database":"shop","risk":"high","touches":[{"table":"customers","kinds":["delete"],"rows":1},{"table":"orders","kinds":["delete"],"rows":2}],"exact":true,"by_people":false},"terms":{"requirements":[{"rule":"the defaults","approvers":["U0APPROVER","U0SECOND"],"required":1}],"expires":null,"denied_by":null,"raised":false},"author":"U0REQUESTER","edited_by":null,"superseded":[],"edit":null,"asks_again":null,"not_automatic":null,"fingerprint":"73c95b8f1da2a02b6404767f6d27e1dd","repeats":null,"automatic_rows":0,"votes":[{"by":"U0APPROVER","at":1798204433.423083}],"expires_at":null,"chased":false,"decided_at":1798204433.423083,"decided_by":"U0APPROVER","started_at":1798204433.4784393,"stopped_by":null,"ended_at":1798204433.499577,"outcome":"Deleted 1 row from customers; by cascade, deleted 2 rows from orders.","answered_in":null,"receipt":{"digest":"f9bb8004938f6f3330a3da40a359b9eb350503c98acffd144f2b890c2c493df0"},"undoable":true,"undo":null,"audit_hash":"f2b907a3455d8e4cbddecb0979945e1d497e2ffdd3d20da38481a672649e311c","away":null,"guarded_rows":false,"copies":[{"channel":"C0OPS","ts":"1798204433.391925"}],"announced":1}	{"summary": "Delete 1 row from customers; by cascade, delete 2 rows from orders", "before": {}, "after": {}, "statement": "DELETE FROM customers WHERE id = 1", "database": "shop", "location": "SHOP_FILE", "changes": [{"table": "customers", "kind": "delete", "rows": [{"key": {"id": "1"}, "before": {"id": "1", "name": "First", "email": "first@secret.example", "balance": "100"}, "after": {}}], "cascade": false}, {"table": "orders", "kind": "delete", "rows": [{"key": {"id": "10"}, "before": {"id": "10", "customer_id": "1", "note": "one"}, "after": {}}, {"key": {"id": "11"}, "before": {"id": "11", "customer_id": "1", "note": "two"}, "after": {}}], "cascade": true}], "touches": [{"table": "customers", "kinds": ["delete"], "rows": 1}, {"table": "orders", "kinds": ["delete"], "rows": 2}], "warnings": [], "fires_triggers": false, "inexact": null, "estimate": null, "no_undo": null, "exactly_once": true, "stoppable": false, "plan": {"salt": "d70973ffe3c90e18aeb1834a098a8c51", "digests": {"customers": {"id = 1": "10905e4ff7beabd10e5e4d6487a222ee"}, "orders": {"id = 10": "252acbbcdaef499c959bf5403e88cadf", "id = 11": "6935039322614118cdc7727b83266afa"}}, "triggers": []}}
2	T0PLAYGROUND:C0OPS:1798204433.538331	1798204433.538331:C0OPS/1	call	pending	U0REQUESTER	b60ad4bb962365059055d08df047d39f	0	0	1798204433.6422365	\N	{"key":"30ff9fb72cdc4223a6f206f6543b8ebf","version":0,"place":{"team":"T0PLAYGROUND","channel":"C0OPS","thread":"1798204433.538331"},"slot":"1798204433.538331:C0OPS/1","purpose":"call","tool":"change_database","requester":"U0REQUESTER","words":"give the second customer 10","created_at":1798204433.6422365,"by_model":true,"rewound":false,"private":false,"undoes":null,"status":"pending","revision":1,"arguments":{"database":"shop","sql":"UPDATE customers SET balance = balance + 10 WHERE id = 2","reason":"asked for"},"summary":"Update 1 row in customers","facts":{"tool":"change_database","database":"shop","risk":"high","touches":[{"table":"customers","kinds":["update"],"rows":1}],"exact":true,"by_people":false},"terms":{"requirements":[{"rule":"the defaults","approvers":["U0APPROVER","U0SECOND"],"required":1}],"expires":null,"denied_by":null,"raised":false},"author":"U0REQUESTER","edited_by":null,"superseded":[],"edit":null,"asks_again":null,"not_automatic":null,"fingerprint":"b60ad4bb962365059055d08df047d39f","repeats":null,"automatic_rows":0,"votes":[],"expires_at":null,"chased":false,"decided_at":null,"decided_by":null,"started_at":null,"stopped_by":null,"ended_at":null,"outcome":"","answered_in":null,"receipt":{},"undoable":true,"undo":null,"audit_hash":null,"away":null,"guarded_rows":false,"copies":[{"channel":"C0OPS","ts":"1798204433.669870"}],"announced":1}	{"summary": "Update 1 row in customers", "before": {}, "after": {}, "statement": "UPDATE customers SET balance = balance + 10 WHERE id = 2", "database": "shop", "location": "SHOP_FILE", "changes": [{"table": "customers", "kind": "update", "rows": [{"key": {"id": "2"}, "before": {"balance": "200"}, "after": {"balance": "210"}}], "cascade": false}], "touches": [{"table": "customers", "kinds": ["update"], "rows": 1}], "warnings": [], "fires_triggers": false, "inexact": null, "estimate": null, "no_undo": null, "exactly_once": true, "stoppable": false, "plan": {"salt": "13d8f06593fc7465f7ca3a8a99f88aaa", "digests": {"customers": {"id = 2": "bdc1fc44d486c9eaf9f01a86c74c7ba3"}}, "triggers": []}}
3	T0PLAYGROUND:C0OPS:1798204433.688690	1798204433.688690:C0OPS/1	question	pending	U0REQUESTER		0	0	1798204433.7712927	\N	{"key":"7967b31729c0459d98d19c0de5d5cc81","version":0,"place":{"team":"T0PLAYGROUND","channel":"C0OPS","thread":"1798204433.688690"},"slot":"1798204433.688690:C0OPS/1","purpose":"question","tool":"ask_human","requester":"U0REQUESTER","words":"what is it like outside?","created_at":1798204433.7712927,"by_model":true,"rewound":false,"private":false,"undoes":null,"status":"pending","revision":1,"arguments":{"question":"Which city?","choices":["Paris"]},"summary":"Which city?","facts":{"tool":"ask_human","database":null,"risk":"read","touches":[],"exact":true,"by_people":false},"terms":{"requirements":[{"rule":"the requester","approvers":["U0REQUESTER"],"required":1}],"expires":null,"denied_by":null,"raised":false},"author":"U0REQUESTER","edited_by":null,"superseded":[],"edit":null,"asks_again":null,"not_automatic":null,"fingerprint":"","repeats":null,"automatic_rows":0,"votes":[],"expires_at":null,"chased":false,"decided_at":null,"decided_by":null,"started_at":null,"stopped_by":null,"ended_at":null,"outcome":"","answered_in":null,"receipt":{},"undoable":false,"undo":null,"audit_hash":null,"away":null,"guarded_rows":false,"copies":[{"channel":"C0OPS","ts":"1798204433.786090"}],"announced":1}	{"summary": "Which city?", "before": {}, "after": {}, "statement": null, "database": null, "location": null, "changes": [], "touches": [], "warnings": [], "fires_triggers": false, "inexact": null, "estimate": null, "no_undo": null, "exactly_once": false, "stoppable": false, "plan": {}}
\.
COPY public.foureyes_version (version_num) FROM stdin;
0001
\.
SELECT pg_catalog.setval('public.foureyes_requests_id_seq', 3, true);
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
ALTER TABLE ONLY public.foureyes_audit
    ADD CONSTRAINT foureyes_audit_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.foureyes_conversations
    ADD CONSTRAINT foureyes_conversations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.foureyes_flags
    ADD CONSTRAINT foureyes_flags_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.foureyes_model_calls
    ADD CONSTRAINT foureyes_model_calls_pkey PRIMARY KEY (person);
ALTER TABLE ONLY public.foureyes_replicas
    ADD CONSTRAINT foureyes_replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.foureyes_requests
    ADD CONSTRAINT foureyes_requests_pkey PRIMARY KEY (id);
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
CREATE INDEX foureyes_requests_fingerprint ON public.foureyes_requests USING btree (fingerprint, status, id);
CREATE INDEX foureyes_requests_requester ON public.foureyes_requests USING btree (requester, created_at);
CREATE UNIQUE INDEX foureyes_requests_slot ON public.foureyes_requests USING btree (conversation, slot);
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
