/* Battles. Each press of A on FIGHT is a whole turn, in which the player strikes first. */

#include "meadow.h"

#define PICTURE_SIDE 6
#define PICTURE_TILES (PICTURE_SIDE * PICTURE_SIDE)
#define MESSAGE_TOP (ROWS - TEXT_ROWS)
#define MENU_ROW (ROWS - 2)
#define FIGHT_COLUMN 3
#define RUN_COLUMN 12
#define TRAINER_PARTY 2
#define LEVEL_CAP 30
#define EXPERIENCE_PER_LEVEL 10
#define WILD_EXPERIENCE 4
#define TRAINER_EXPERIENCE 5
enum { FIGHT, RUN };

typedef struct {
    u8 kind, level;
} Foe;

static const Foe trail_foes[] = {{BURRLE, 2}, {BURRLE, 3}, {MOTHLET, 3}, {MOTHLET, 4}};
static const Foe lakeside_foes[] = {{PLOPPER, 4}, {PLOPPER, 5}, {MOTHLET, 5}, {BURRLE, 4}};
static const Foe scout_foes[TRAINER_PARTY] = {{MOTHLET, 3}, {BURRLE, 4}};
static const Foe leader_foes[TRAINER_PARTY] = {{OWLDER, 7}, {THORNOX, 9}};

static Creature *fighter;

/* 0, 1 or 2. */
static u8 luck(void) {
    u8 roll = random();
    return roll < 85 ? 0 : roll < 171 ? 1 : 2;
}

static u8 after_blow(u8 hp, u8 damage) {
    return hp > damage ? hp - damage : 0;
}

static void print_name(u8 kind) {
    print(species[kind].name);
}

static void draw_status(u8 x, u8 y, u8 kind, u8 level, u8 hp, u8 max_hp) {
    move_pen(x, y);
    print_name(kind);
    print(" L");
    print_number(level);
    print("\n");
    print_health(hp, max_hp);
    print("  ");
}

static void draw_statuses(void) {
    draw_status(1, 1, enemy_species, enemy_level, enemy_hp, enemy_max_hp);
    draw_status(9, 8, fighter->species, fighter->level, fighter->hp, fighter->max_hp);
}

/* A creature's tiles take the place of the scenery's. */
static void draw_creature(u8 *corner, u8 first_tile, u8 kind) {
    const u8 *tiles = creature_tiles + (u16)(kind - 1) * (PICTURE_TILES * TILE_BYTES);
    load_tiles(HIGH_TILES + first_tile * TILE_BYTES, tiles, PICTURE_TILES);
    u8 tile = TILE_SCENERY + first_tile;
    for (u8 y = PICTURE_SIDE; y; y--, corner += COLUMNS - PICTURE_SIDE) {
        for (u8 x = PICTURE_SIDE; x; x--) *corner++ = tile++;
    }
}

/* Shows who is fighting now, above the message that has been written. */
static void show_scene(void) {
    fade_out();
    clear_rows(0, MESSAGE_TOP);
    draw_creature(&page[0][13], 0, enemy_species);
    draw_creature(&page[6][1], PICTURE_TILES, fighter->species);
    draw_statuses();
    open_page(ROWS, MODE_BATTLE);
    fade_in();
}

static void show_turn(void) {
    draw_statuses();
    flinch();
    send_rows(1, 3);
    send_rows(8, ROWS - 8);
}

static void begin_message(void) {
    draw_frame(MESSAGE_TOP, TEXT_ROWS);
}

static void send_out(const Foe *foe) {
    enemy_species = foe->kind;
    enemy_level = foe->level;
    enemy_hp = enemy_max_hp = full_hp(foe->kind, foe->level);
    dex_seen |= 1 << (foe->kind - 1);
    print(battle_kind == BATTLE_WILD ? "A wild " : "Foe sends ");
    print_name(foe->kind);
    print(battle_kind == BATTLE_WILD ? "\nleaps out!" : "!");
    show_scene();
}

static void print_blow(u8 kind, u8 damage) {
    print_name(kind);
    if (damage) {
        print(" hits: ");
        print_number(damage);
    } else {
        print(" snores.");
    }
    print("\n");
}

static void gain_experience(void) {
    if (fighter->level == LEVEL_CAP) return;
    fighter->experience += battle_kind == BATTLE_WILD ? WILD_EXPERIENCE : TRAINER_EXPERIENCE;
    if (fighter->experience < EXPERIENCE_PER_LEVEL) return;
    fighter->experience -= EXPERIENCE_PER_LEVEL;
    fighter->level++;
    fighter->max_hp += species[fighter->species].hp_per_level;
    fighter->hp += species[fighter->species].hp_per_level;
    print_name(fighter->species);
    print(" grows to\nlevel ");
    print_number(fighter->level);
    print("!");
}

/* False if the player runs. */
static bool stands_to_fight(void) {
    cursor = FIGHT;
    for (;;) {
        move_pen(FIGHT_COLUMN, MENU_ROW);
        print(cursor == FIGHT ? ">FIGHT" : " FIGHT");
        move_pen(RUN_COLUMN, MENU_ROW);
        print(cursor == RUN ? ">RUN" : " RUN");
        send_rows(MENU_ROW, 1);
        u8 button = wait_press();
        if (button & PAD_DIRECTIONS) cursor = button & (PAD_DOWN | PAD_RIGHT) ? RUN : FIGHT;
        if (button != PAD_A) continue;
        if (cursor == FIGHT) return true;
        if (battle_kind == BATTLE_WILD) return false;
        begin_message();
        print("You cannot run\nfrom a trainer!");
        send_rows(MESSAGE_TOP, TEXT_ROWS - 2);
    }
}

static u8 conclude(u8 outcome) {
    show_turn();
    wait_to_close();
    return outcome;
}

static u8 fight(const Foe *foe, u8 count) {
    fighter = first_standing();
    cursor = FIGHT;
    begin_message();
    send_out(foe);
    while (stands_to_fight()) {
        begin_message();
        u8 damage = fighter->species == DOZEL ? 0 : fighter->level - 1 + luck();
        enemy_hp = after_blow(enemy_hp, damage);
        if (!enemy_hp) {
            print_name(enemy_species);
            print(" faints!\n");
            if (--count) {
                send_out(++foe);
                continue;
            }
            print("You win!\n");
            gain_experience();
            return conclude(WON);
        }
        print_blow(fighter->species, damage);
        damage = enemy_level / 2 + luck();
        fighter->hp = after_blow(fighter->hp, damage);
        print_blow(enemy_species, damage);
        if (fighter->hp) {
            show_turn();
            continue;
        }
        print_name(fighter->species);
        print(" faints!");
        if (!first_standing()) {
            print("\nAll goes dark...");
            battle_kind = BATTLE_LOST;
            return conclude(LOST);
        }
        fighter = first_standing();
        show_scene();
    }
    return FLED;
}

u8 fight_wild(void) {
    battle_kind = BATTLE_WILD;
    return fight((map_id == MAP_TRAIL ? trail_foes : lakeside_foes) + (random() & 3), 1);
}

u8 fight_trainer(u8 role) {
    const Foe *foes = role == ROLE_LEADER ? leader_foes : scout_foes;
    battle_kind = BATTLE_TRAINER;
    enemy_count = TRAINER_PARTY;
    for (u8 slot = 0; slot < TRAINER_PARTY; slot++) {
        enemy_party[slot].species = foes[slot].kind;
        enemy_party[slot].level = foes[slot].level;
    }
    return fight(foes, TRAINER_PARTY);
}
