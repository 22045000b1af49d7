-- A subscription has a type, can be ordered, transformed and batched, and can be declared in the config file.
alter table subscriptions add column type text not null default 'http';
alter table subscriptions add column topic text;
alter table subscriptions add column signing text not null default 'provider';
alter table subscriptions add column headers text;
alter table subscriptions add column ordered integer not null default 0;
alter table subscriptions add column backfill text;
alter table subscriptions add column transform text;
alter table subscriptions add column batch_events integer;
alter table subscriptions add column batch_wait_seconds real;
alter table subscriptions add column config_file text;
alter table subscriptions add column expires_after_seconds integer;
alter table subscriptions add column last_pull_at integer;
alter table subscriptions add column unanswered integer not null default 0;

-- The messages that still have a body take their keys from the index of events.
alter table messages add column record_key text;
update messages set record_key = (
  select record_key from events
  where events.received_at = messages.received_at and events.log_partition = messages.log_partition
    and events.log_offset = messages.log_offset
) where body is not null or body_seq is not null;

alter table deliveries add column ordering_key text;
alter table deliveries add column key_position integer;
create index deliveries_3 on deliveries (subscription, ordering_key, key_position) where ordering_key is not null;

-- A failed delivery leaves its event undelivered, unless a later delivery of the same event has ended.
alter table deliveries add column superseded_by integer;
update deliveries set superseded_by = (
  select max(later.seq) from messages own cross join messages later cross join deliveries other
  where own.seq = deliveries.seq and later.log_partition = own.log_partition and later.log_offset = own.log_offset
    and later.event_id = own.event_id and later.seq > own.seq
    and other.subscription = deliveries.subscription and other.seq = later.seq and other.status <> 'pending'
) where status <> 'delivered' and status = 'failed';
create index deliveries_4 on deliveries (subscription, status, superseded_by, seq)
where status = 'failed' and superseded_by is null;

alter table replays add column event_id text;

create table pull_leases (
  id text not null,
  subscription integer not null,
  revision integer not null,
  taken_at integer not null,
  ends_at integer not null,
  members text not null,
  primary key (id)
) strict;
create index pull_leases_0 on pull_leases (subscription);

create table fanout_problems (
  name text not null,
  problem text not null,
  primary key (name)
) strict;
