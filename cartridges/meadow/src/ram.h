/* What the game keeps at fixed addresses. Apart from `mode`, they and their encodings are Pokemon Red's.
 * The shadow OAM is at C000-C09F, sdcc's variables start at C200, and the stack comes down from DFFF. */

/* 16-bit values are stored high byte first. None here passes 255, so each high byte stays 0. */
typedef struct {
    u8 species;
    u8 hp_high, hp;
    u8 unused[13];
    u8 experience;
    u8 more_unused[16];
    u8 level;
    u8 max_hp_high, max_hp;
    u8 last_unused[8];
} Creature;
_Static_assert(sizeof(Creature) == 44, "a party record is 44 bytes");

#define AT(type, address) (*(type *)(address))

#define mode AT(u8, 0xC0A0)
#define facing AT(u8, 0xC109)
#define cursor AT(u8, 0xCC26)
#define page_open AT(u8, 0xCFC4)
#define walk_counter AT(u8, 0xCFC5)
#define enemy_species AT(u8, 0xCFE5)
#define enemy_hp AT(u8, 0xCFE7)
#define enemy_level AT(u8, 0xCFF3)
#define enemy_max_hp AT(u8, 0xCFF5)
#define battle_kind AT(u8, 0xD057)
#define party_count AT(u8, 0xD163)
#define party_species ((u8 *)0xD164)
#define party ((Creature *)0xD16B)
#define dex_owned AT(u8, 0xD2F7)
#define dex_seen AT(u8, 0xD30A)
#define money_bcd ((u8 *)0xD347)
#define badges AT(u8, 0xD356)
#define map_id AT(u8, 0xD35E)
#define map_y AT(u8, 0xD361)
#define map_x AT(u8, 0xD362)
#define map_height AT(u8, 0xD368)
#define map_width AT(u8, 0xD369)
#define events ((u8 *)0xD747)
#define enemy_count AT(u8, 0xD89C)
#define enemy_party ((Creature *)0xD8A4)
#define box_count AT(u8, 0xDA80)

enum { MODE_TITLE, MODE_WALKING, MODE_TEXT, MODE_MENU, MODE_BATTLE };
enum { FACING_DOWN = 0, FACING_UP = 4, FACING_LEFT = 8, FACING_RIGHT = 12 };
enum { BATTLE_NONE, BATTLE_WILD, BATTLE_TRAINER, BATTLE_LOST = 0xFF };
enum {
    EVENT_MET_PARENT,
    EVENT_LEFT_HOME,
    EVENT_BOUGHT_DOZEL,
    EVENT_REACHED_TRAIL,
    EVENT_REACHED_LAKESIDE,
    EVENT_REACHED_TOWN,
    EVENT_BEAT_SCOUT,
    EVENT_BEAT_LEADER,
    EVENT_OPENED_CHEST,
};
#define THORN_BADGE 0x01
