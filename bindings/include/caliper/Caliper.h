// The everyday part of Caliper's main class. All objects act on the one runtime.

#ifndef CALI_CALIPER_H
#define CALI_CALIPER_H

#include "SnapshotRecord.h"
#include "cali.h"
#include "cali_datatracker.h"
#include "calicore_glue.h"

#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace cali {

// Never defined. A pointer to one stands for a channel's id.
struct ChannelBody;

// A handle to a channel, which it does not keep alive.
class Channel {
public:
    constexpr Channel() : id_(CALI_INV_ID) {}

    operator bool() const { return id_ != CALI_INV_ID; }
    cali_id_t id() const { return id_; }
    std::string name() const { return detail::take(calicore_channel_name(id_)); }
    bool is_active() const { return find(id_) && cali_channel_is_active(id_); }
    // Null for no channel, whose id wraps to 0.
    ChannelBody *body() const { return reinterpret_cast<ChannelBody *>(id_ + 1); }

private:
    friend class Caliper;
    friend class ChannelController;
    explicit constexpr Channel(cali_id_t known) : id_(known) {}

    // No channel if it has been deleted.
    static Channel find(cali_id_t id) {
        char *name = calicore_channel_name(id);
        const Channel found = name ? Channel(id) : Channel();
        calicore_free_text(name);
        return found;
    }

    cali_id_t id_;
};

inline bool operator==(const Channel &a, const Channel &b) { return a.id() == b.id(); }
inline bool operator!=(const Channel &a, const Channel &b) { return a.id() != b.id(); }

class Caliper {
public:
    Caliper() : is_signal_(false) { cali_init(); }
    static Caliper instance() { return Caliper(); }
    static bool is_initialized() { return cali_is_initialized() != 0; }

    // For a signal handler: it does not initialize, and is false until something else has.
    static Caliper sigsafe_instance() { return Caliper(InSignal()); }
    bool is_signal() const { return is_signal_; }
    operator bool() const { return !is_signal_ || is_initialized(); }

    // Both write the reports that are due at exit, and delete all channels.
    void finalize() { calicore_finalize(); }
    static void release() { calicore_finalize(); }

    // ---- Attributes. An unknown one converts to false. ----

    Attribute create_attribute(const std::string &name, cali_attr_type type,
                               int properties = CALI_ATTR_DEFAULT, int count = 0,
                               const Attribute *keys = nullptr, const Variant *values = nullptr) {
        Columns metadata;
        for (int index = 0; keys && values && index < count; ++index)
            metadata.add(Entry(keys[index], values[index]));
        return Attribute(cali_create_attribute_with_metadata(name.c_str(), type, properties, metadata.size(),
                                                             metadata.ids.data(), metadata.values.data()));
    }

    Attribute get_attribute(const std::string &name) const {
        return Attribute(cali_find_attribute(name.c_str()));
    }
    Attribute get_attribute(cali_id_t id) const {
        return cali_attribute_name(id) ? Attribute(id) : Attribute();
    }
    std::vector<Attribute> get_all_attributes() const { return list<Attribute>(calicore_each_attribute); }

    // ---- Values ----

    void begin(const Attribute &key, const Variant &value) {
        calicore_begin_value(key.id(), value.c_variant());
    }
    void set(const Attribute &key, const Variant &value) { calicore_set_value(key.id(), value.c_variant()); }
    void end(const Attribute &key) { cali_end(key.id()); }

    // Checks text, and ends other values unchecked.
    void end_with_value_check(const Attribute &key, const Variant &value) {
        if (value.type() == CALI_TYPE_STRING)
            calicore_end_text(key.id(), static_cast<const char *>(value.data()), value.size());
        else
            end(key);
    }

    // Sets a value and gives the one before. Another thread may come in between.
    Variant exchange(const Attribute &key, const Variant &value) {
        const Variant before = get(key).value();
        set(key, value);
        return before;
    }

    // The innermost value of an attribute; of the region path.
    Entry get(const Attribute &key) { return entry(key, cali_get(key.id())); }
    Entry get_blackboard_entry(const Attribute &key) { return get(key); }
    Entry get_path_node() {
        for (const Entry &open : entries(calicore_each_value))
            if (Attribute(open.attribute()).is_nested()) return open;
        return Entry();
    }

    std::vector<Entry> get_globals() { return entries(calicore_each_global); }

    // As in cali_datatracker.h, for all channels or for one, and with further values for the records.
    void memory_region_begin(const void *memory, const char *label, std::size_t element_bytes, std::size_t rank,
                             const std::size_t extents[], std::size_t count = 0, const Attribute *keys = nullptr,
                             const Variant *values = nullptr) {
        memory_region_begin(static_cast<ChannelBody *>(nullptr), memory, label, element_bytes, rank, extents, count,
                            keys, values);
    }
    void memory_region_begin(ChannelBody *channel, const void *memory, const char *label, std::size_t element_bytes,
                             std::size_t rank, const std::size_t extents[], std::size_t count = 0,
                             const Attribute *keys = nullptr, const Variant *values = nullptr) {
        // Vectors would count as the program's allocations.
        const std::size_t most = 32;
        cali_id_t ids[most] = {};
        cali_variant_t variants[most] = {};
        if (count > most) calicore_complain("tracked memory keeps 32 further values\nhelp: pass no more than that");
        std::size_t kept = 0;
        for (; keys && values && kept < count && kept < most; ++kept) {
            ids[kept] = keys[kept].id();
            variants[kept] = values[kept].c_variant();
        }
        calicore_track_memory(id_of(channel), memory, label, element_bytes, extents, rank, static_cast<int>(kept), ids,
                              variants);
    }
    void memory_region_end(const void *memory) { cali_datatracker_untrack(memory); }
    void memory_region_end(ChannelBody *channel, const void *memory) { calicore_untrack_memory(id_of(channel), memory); }

    // ---- Channels. An unknown one converts to false. ----

    Channel get_channel(cali_id_t id) { return Channel::find(id); }
    std::vector<Channel> get_all_channels() { return list<Channel>(calicore_each_channel); }
    void activate_channel(Channel &channel) { cali_activate_channel(channel.id()); }
    void deactivate_channel(Channel &channel) { cali_deactivate_channel(channel.id()); }
    void delete_channel(Channel &channel) { cali_delete_channel(channel.id()); }
    void clear(Channel *channel) { calicore_channel_clear(channel ? channel->id() : CALI_INV_ID); }
    // The second argument is not used.
    void flush_and_write(ChannelBody *channel, SnapshotView) { cali_channel_flush(id_of(channel), 0); }

    // A global in one channel's output only.
    void set(ChannelBody *channel, const Attribute &key, const Variant &value) {
        calicore_channel_set_global(id_of(channel), key.id(), value.c_variant());
    }
    Entry get(ChannelBody *channel, const Attribute &key) {
        return entry(key, cali_channel_get(id_of(channel), key.id()));
    }
    // The process's globals, then the channel's own.
    std::vector<Entry> get_globals(ChannelBody *channel) {
        std::vector<Entry> globals = get_globals();
        for (const Attribute &key : get_all_attributes()) {
            const Entry own = key.is_global() ? get(channel, key) : Entry();
            if (!own.empty()) globals.push_back(own);
        }
        return globals;
    }

    // ---- Snapshots ----

    void make_record(std::size_t count, const Attribute keys[], const Variant values[],
                     SnapshotBuilder &record, std::nullptr_t = nullptr) {
        for (std::size_t index = 0; index < count; ++index) record.append(keys[index], values[index]);
    }

    void push_snapshot(ChannelBody *channel, SnapshotView more) {
        // A signal handler must not allocate.
        const std::size_t few = 32;
        cali_id_t few_ids[few] = {};
        cali_variant_t few_values[few] = {};
        std::vector<cali_id_t> many_ids(more.size() > few ? more.size() : 0);
        std::vector<cali_variant_t> many_values(many_ids.size());
        cali_id_t *ids = many_ids.empty() ? few_ids : many_ids.data();
        cali_variant_t *values = many_ids.empty() ? few_values : many_values.data();
        for (std::size_t index = 0; index < more.size(); ++index) {
            ids[index] = more[index].attribute();
            values[index] = more[index].value().c_variant();
        }
        cali_channel_push_snapshot(id_of(channel), 0, static_cast<int>(more.size()), ids, values);
    }

    // The calling thread's values, innermost first; with `more` before them, and with a channel's
    // measurements.
    void pull_context(SnapshotBuilder &record) {
        for (const Entry &open : entries(calicore_each_value)) record.append(open);
    }
    void pull_snapshot(ChannelBody *channel, SnapshotView more, SnapshotBuilder &record) {
        record.append(more);
        for (const Entry &pulled : entries([channel](calicore_value_fn visit, void *user) {
                 calicore_channel_each_value(id_of(channel), visit, user);
             }))
            record.append(pulled);
    }

private:
    struct InSignal {};
    explicit Caliper(InSignal) : is_signal_(true) {}

    // Entries as the C interface takes them.
    struct Columns {
        std::vector<cali_id_t> ids;
        std::vector<cali_variant_t> values;

        void add(const Entry &item) {
            ids.push_back(item.attribute());
            values.push_back(item.value().c_variant());
        }
        int size() const { return static_cast<int>(ids.size()); }
    };

    static cali_id_t id_of(ChannelBody *channel) { return reinterpret_cast<cali_id_t>(channel) - 1; }
    static Entry entry(const Attribute &key, const Variant &value) {
        return value ? Entry(key, value) : Entry();
    }

    template <typename Handle>
    static std::vector<Handle> list(void (*each)(calicore_id_fn, void *)) {
        std::vector<Handle> found;
        each(
            [](void *user, cali_id_t id) { static_cast<std::vector<Handle> *>(user)->push_back(Handle(id)); },
            &found);
        return found;
    }

    static std::vector<Entry> entries(const std::function<void(calicore_value_fn, void *)> &each) {
        std::vector<Entry> found;
        each(
            [](void *user, cali_id_t id, cali_variant_t value) {
                static_cast<std::vector<Entry> *>(user)->emplace_back(Attribute(id), value);
            },
            &found);
        return found;
    }

    bool is_signal_;
};

}  // namespace cali

#endif
